// The C library gets a format that is made anew, of conversions that match their values.
//
//   gpu.printf "%4d: %f", %i, %x : i32, f32  ==>  snprintf(%text, "%4lld: %f", %i as i64, %x as
//   f64)

#include "compiler/emulate/printf.h"

#include "compiler/lower/symbols.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using rt::lower::Emitter;

namespace rt::emulate {
namespace {

/// The largest f64 has 309 digits, and a precision adds at most 99.
constexpr int64_t kMaxConversionBytes = 512;

/// As the C library takes it for the conversion `letter`; null if that is for another type.
Value widen(Emitter &emit, Value value, char letter) {
  Type type = value.getType();
  const bool wantsFloat = StringRef("aAeEfFgG").contains(letter);
  const bool isFloat = type.isF16() || type.isBF16() || type.isF32() || type.isF64();
  const bool isInteger = type.isSignlessIntOrIndex() && lower::storageSize(type) <= 8;
  if (wantsFloat ? !isFloat : !isInteger)
    return nullptr;
  Type wide = wantsFloat ? Type(emit.getF64Type()) : emit.getIntegerType(letter == 'c' ? 32 : 64);
  const bool isSigned = (letter == 'd' || letter == 'i') && !type.isInteger(1);
  return convertScalarToDtype(emit, emit.getLoc(), value, wide, !isSigned);
}

LLVM::LLVMFuncOp declareSnprintf(Emitter &emit, SymbolTable &symbols) {
  const std::string name = (lower::kLibmPrefix + "snprintf").str();
  if (auto declared = symbols.lookup<LLVM::LLVMFuncOp>(name))
    return declared;
  OpBuilder detached(emit.getContext());
  auto function = LLVM::LLVMFuncOp::create(
      detached, emit.getLoc(), name,
      LLVM::LLVMFunctionType::get(emit.getI32Type(),
                                  {emit.pointerType(), emit.getI64Type(), emit.pointerType()},
                                  /*isVarArg=*/true));
  symbols.insert(function);
  return function;
}

} // namespace

FailureOr<Value> formatText(Emitter &emit, gpu::PrintfOp print, SymbolTable &symbols) {
  const llvm::Regex conversion(
      "^(%[-+ #0]*[0-9]{0,2}(\\.[0-9]{0,2})?)(hh|h|ll|l|z)?([diouxXcaAeEfFgG])");
  std::string format;
  SmallVector<Value> values;
  for (StringRef rest = print.getFormat(); !rest.empty();) {
    if (rest.front() != '%' || rest.starts_with("%%")) {
      const size_t length = rest.front() == '%' ? 2 : 1;
      format += rest.take_front(length);
      rest = rest.drop_front(length);
      continue;
    }
    SmallVector<StringRef> parts;
    if (!conversion.match(rest, &parts))
      return emitError(print.getLoc()) << "gpu.printf: '" << rest.take_front(8)
                                       << "' does not start with a conversion for a number";
    const char letter = parts.back().front();
    Value value = values.size() < print.getArgs().size()
                      ? widen(emit, print.getArgs()[values.size()], letter)
                      : Value();
    if (!value)
      return emitError(print.getLoc())
             << "gpu.printf: '" << parts.front() << "' has no value of a type that it can print";
    values.push_back(value);
    format += (parts[1] + (value.getType().isInteger(64) ? "ll" : "") + parts.back()).str();
    rest = rest.drop_front(parts.front().size());
  }

  const int64_t room = std::ssize(format) + 1 + kMaxConversionBytes * std::ssize(values);
  Value text = emit.stackSlot(emit.getI8Type(), room);
  LLVM::GlobalOp bytes = lower::addByteArray(symbols, emit.getLoc(), "rt.format", format + '\0');
  SmallVector<Value> arguments = {text, emit.i64(room), LLVM::AddressOfOp::create(emit, bytes)};
  llvm::append_range(arguments, values);
  LLVM::CallOp::create(emit, declareSnprintf(emit, symbols), arguments);
  return text;
}

} // namespace rt::emulate
