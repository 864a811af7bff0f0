// A public function is compiled with flat values for its sparse tensors, but is shown as written.
#include "compiler/sparse/tensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Support/DebugStringHelper.h"

using namespace mlir;

namespace rt::sparse {
namespace {

void regroupList(std::vector<Parameter> &parameters, TypeRange written) {
  std::vector<Parameter> whole;
  ArrayRef<Parameter> rest = parameters;
  for (Type type : written) {
    ArrayRef<Parameter> parts = rest.take_front(flatTypesOf(type).size());
    rest = rest.drop_front(parts.size());
    Parameter &parameter = whole.emplace_back(parts.back());
    std::optional<SparseEncoding> encoding = encodingOf(type);
    if (!encoding)
      continue;
    parameter.text = debugString(type);
    parameter.kind = parameter.kind == RT_VALUE_MEMREF ? RT_VALUE_SPARSE : RT_VALUE_NONE;
    parameter.sizes = cast<ShapedType>(type).getShape().vec();
    parameter.encoding = std::move(*encoding);
    for (const Parameter &part : parts) {
      parameter.flags |= part.flags & RT_PARAMETER_DONATABLE;
      parameter.rowMajor &= part.rowMajor;
    }
    // A user's bufferization may give the arrays a layout that is open.
    parameter.strides.assign(parameter.rowMajor ? 0 : parameter.sizes.size(), RT_DYNAMIC);
  }
  parameters = std::move(whole);
}

} // namespace

void markSignatures(ModuleOp module) {
  module.walk<WalkOrder::PreOrder>([](func::FuncOp function) {
    FunctionType type = function.getFunctionType();
    if (function.isPublic() && !function.isExternal() && flatTypeOf(type) != type)
      function->setAttr(kSignatureAttr, TypeAttr::get(type));
    return WalkResult::skip();
  });
}

void regroup(Signature &flat, FunctionType written) {
  regroupList(flat.arguments, written.getInputs());
  regroupList(flat.results, written.getResults());
}

} // namespace rt::sparse
