#include "compiler/lower/parameters.h"

#include "compiler/sparse/passes.h"

#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Support/DebugStringHelper.h"

using namespace mlir;

namespace rt::lower {

static_assert(ShapedType::kDynamic == RT_DYNAMIC);

rt_element_type elementTypeOf(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type)) {
    const bool isUnsigned = integer.isUnsigned();
    switch (integer.getWidth()) {
    case 1:
      return RT_BOOL;
    case 8:
      return isUnsigned ? RT_U8 : RT_I8;
    case 16:
      return isUnsigned ? RT_U16 : RT_I16;
    case 32:
      return isUnsigned ? RT_U32 : RT_I32;
    case 64:
      return isUnsigned ? RT_U64 : RT_I64;
    default:
      return RT_TYPE_NONE;
    }
  }
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Type part = complex.getElementType();
    if (part.isF32())
      return RT_COMPLEX_F32;
    return part.isF64() ? RT_COMPLEX_F64 : RT_TYPE_NONE;
  }
  if (type.isIndex())
    return RT_INDEX;
  if (type.isF16())
    return RT_F16;
  if (type.isBF16())
    return RT_BF16;
  if (type.isF32())
    return RT_F32;
  return type.isF64() ? RT_F64 : RT_TYPE_NONE;
}

namespace {

bool holdsElements(Type type) { return isa<TensorType, BaseMemRefType>(type); }

/// Of a quantized type, the integer that it is stored as.
Type elementOf(Type type) {
  Type element = holdsElements(type) ? getElementTypeOrSelf(type) : type;
  auto quantized = dyn_cast<quant::QuantizedType>(element);
  if (!quantized)
    return element;
  return IntegerType::get(type.getContext(), quantized.getStorageTypeIntegralWidth(),
                          quantized.isSigned() ? IntegerType::Signless : IntegerType::Unsigned);
}

bool describeLayout(MemRefType type, Parameter &parameter) {
  parameter.sizes = type.getShape().vec();
  parameter.rowMajor = type.getLayout().isIdentity();
  if (parameter.rowMajor)
    return true;
  SmallVector<int64_t> strides;
  if (failed(type.getStridesAndOffset(strides, parameter.offset)))
    return false;
  parameter.strides.assign(strides.begin(), strides.end());
  return true;
}

/// Its kind is RT_VALUE_NONE if no value can stand for it.
Parameter parameterOf(Type declared, Type actual) {
  Parameter parameter;
  parameter.text = debugString(declared);
  if (isa<LLVM::LLVMPointerType>(actual)) {
    parameter.kind = RT_VALUE_POINTER;
    return parameter;
  }
  // An element with no rt_element_type, such as TOSA's i48, passes as what it is stored in.
  Type element = elementOf(declared);
  if (elementTypeOf(element) == RT_TYPE_NONE)
    element = elementOf(actual);
  parameter.elementType = elementTypeOf(element);
  if (parameter.elementType == RT_TYPE_NONE || isa<TensorType>(actual))
    return parameter;
  if (element.isSignlessInteger() && !element.isInteger(1))
    parameter.flags |= RT_PARAMETER_SIGNLESS;
  if (isa<TensorType>(declared))
    parameter.flags |= RT_PARAMETER_TENSOR;
  parameter.ranked = !isa<UnrankedMemRefType>(actual);
  if (auto ranked = dyn_cast<MemRefType>(actual); ranked && !describeLayout(ranked, parameter))
    return parameter;
  parameter.kind = isa<BaseMemRefType>(actual) ? RT_VALUE_MEMREF : RT_VALUE_SCALAR;
  return parameter;
}

bool sameButForSign(Type written, Type current) {
  return written == current || (written.isInteger() && current.isSignlessInteger() &&
                                written.getIntOrFloatBitWidth() == current.getIntOrFloatBitWidth());
}

bool standsFor(Type written, Type current) {
  if (!sameButForSign(elementOf(written), elementOf(current)))
    return false;
  if (!holdsElements(written) || !holdsElements(current))
    return !holdsElements(written) && !holdsElements(current);
  if (auto tensor = dyn_cast<RankedTensorType>(written); tensor && tensor.getEncoding())
    return written == current;
  auto before = cast<ShapedType>(written);
  auto after = cast<ShapedType>(current);
  if (!before.hasRank() || !after.hasRank())
    return before.hasRank() == after.hasRank();
  return before.getShape() == after.getShape();
}

SmallVector<Type> reconcileInPlace(TypeRange written, TypeRange current) {
  SmallVector<Type> types(current);
  for (auto [before, type] : llvm::zip(written, types))
    if (standsFor(before, type))
      type = before;
  return types;
}

/// Where a pass has turned one type into several, as the sparsifier does, positions mean the same
/// only at both ends of the list. Buffers in between that came from tensors alone are values too.
SmallVector<Type> reconcileList(TypeRange written, TypeRange current) {
  if (written.size() == current.size())
    return reconcileInPlace(written, current);
  SmallVector<Type> types(current);
  MutableArrayRef<Type> rest = types;
  for (; !written.empty() && !rest.empty() && standsFor(written.front(), rest.front());
       written = written.drop_front())
    rest.consume_front() = written.front();
  for (; !written.empty() && !rest.empty() && standsFor(written.back(), rest.back());
       written = written.drop_back())
    rest.consume_back() = written.back();
  if (!written.empty() && llvm::all_of(written, llvm::IsaPred<TensorType>))
    for (Type &type : rest)
      if (auto buffer = dyn_cast<MemRefType>(type))
        type = RankedTensorType::get(buffer.getShape(), buffer.getElementType());
  return types;
}

} // namespace

Signature signatureOf(const Record &record) {
  Signature signature;
  signature.name = record.name.str();
  for (auto [declared, actual, flags] :
       llvm::zip(record.declared.getInputs(), record.actual.getInputs(), record.argumentFlags)) {
    signature.arguments.push_back(parameterOf(declared, actual));
    signature.arguments.back().flags |= flags;
  }
  for (auto [declared, actual] :
       llvm::zip(record.declared.getResults(), record.actual.getResults()))
    signature.results.push_back(parameterOf(declared, actual));
  if (record.withSparse)
    sparse::regroup(signature, record.withSparse);
  return signature;
}

std::string whyNotCallable(const Record &record) {
  const Signature signature = signatureOf(record);
  for (auto [role, parameters] :
       {std::pair("argument ", &signature.arguments), std::pair("result ", &signature.results)})
    for (auto [position, parameter] : llvm::enumerate(*parameters))
      if (parameter.kind == RT_VALUE_NONE)
        return role + std::to_string(position) + " has type " + parameter.text +
               ", which cannot pass between the host and compiled code";
  return "";
}

FunctionType reconcileTypes(FunctionType written, FunctionType current) {
  if (written.getNumResults() <= current.getNumResults())
    return current.clone(reconcileList(written.getInputs(), current.getInputs()),
                         reconcileList(written.getResults(), current.getResults()));
  // A result that was dropped for an argument updated in place can only be seen in that argument.
  if (written.getNumInputs() >= current.getNumInputs())
    return current;
  // The arguments that were added take the results.
  return current.clone(reconcileInPlace(written.getInputs(), current.getInputs()),
                       current.getResults());
}

} // namespace rt::lower
