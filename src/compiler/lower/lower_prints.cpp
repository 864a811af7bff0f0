// Prints through imports that are named as in MLIR's runner library, which the engine supplies.
//
//   vector.print %x : f32  ==>  call @printF32(%x); call @printNewline()

#include "compiler/emulate/printf.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/records.h"
#include "compiler/lower/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace rt::lower {
namespace {

void callPrinter(Emitter &emit, SymbolTable &symbols, StringRef name, ValueRange arguments) {
  const std::string symbol = ("rt." + name).str();
  auto helper = symbols.lookup<func::FuncOp>(symbol);
  if (!helper) {
    helper =
        func::FuncOp::create(emit.getLoc(), symbol, emit.getFunctionType(arguments.getTypes(), {}));
    helper.setPrivate();
    helper->setAttr(kNameAttr, emit.getStringAttr(name));
    symbols.insert(helper);
  }
  func::CallOp::create(emit, helper, arguments);
}

class Printer {
public:
  Printer(vector::PrintOp print, SymbolTable &symbols)
      : print_(print), symbols_(symbols), emit_(print) {}

  LogicalResult run() {
    if (Value source = print_.getSource()) {
      Type element = getElementTypeOrSelf(source);
      if (!element.isIntOrIndexOrFloat() || storageSize(element) > 8 ||
          (element.isFloat() && element.getIntOrFloatBitWidth() < 16))
        return print_.emitOpError("cannot print values of type ") << element;
      if (isa<VectorType>(source.getType()))
        printVector(source);
      else
        printScalar(source);
    }
    if (std::optional<StringRef> text = print_.getStringLiteral()) {
      LLVM::GlobalOp bytes =
          addByteArray(symbols_, print_.getLoc(), "rt.print", text->str() + '\0');
      call("printString", LLVM::AddressOfOp::create(emit_, bytes).getResult());
    } else {
      printPunctuation(print_.getPunctuation());
    }
    print_.erase();
    return success();
  }

private:
  void printPunctuation(vector::PrintPunctuation punctuation) {
    switch (punctuation) {
    case vector::PrintPunctuation::NewLine:
      return call("printNewline");
    case vector::PrintPunctuation::Comma:
      return call("printComma");
    case vector::PrintPunctuation::Open:
      return call("printOpen");
    case vector::PrintPunctuation::Close:
      return call("printClose");
    case vector::PrintPunctuation::NoPunctuation:
      return;
    }
  }

  void printScalar(Value value) {
    Type type = value.getType();
    if (type.isF32() || type.isF64())
      return call(type.isF32() ? "printF32" : "printF64", value);
    if (type.isFloat())
      return call(type.isF16() ? "printF16" : "printBF16",
                  arith::BitcastOp::create(emit_, emit_.getI16Type(), value).getResult());
    if (type.isInteger())
      value = emit_.convert(value, emit_.getIntegerType(type.getIntOrFloatBitWidth()));
    const bool isUnsigned = type.isUnsignedInteger() || type.isIndex();
    call(isUnsigned ? "printU64" : "printI64",
         convertScalarToDtype(emit_, emit_.getLoc(), value, emit_.getI64Type(),
                              isUnsigned || type.isInteger(1)));
  }

  void printVector(Value value) {
    auto type = cast<VectorType>(value.getType());
    Value flat = emit_.createOrFold<vector::ShapeCastOp>(
        VectorType::get(type.getNumElements(), type.getElementType()), value);
    printRows(flat, type.getRank() == 0 ? ArrayRef<int64_t>{1} : type.getShape(), constant(0));
  }

  /// Prints the part of `flat` that has `shape` and is the `row`-th of its kind.
  void printRows(Value flat, ArrayRef<int64_t> shape, Value row) {
    if (shape.empty())
      return printScalar(vector::ExtractOp::create(emit_, flat, OpFoldResult(row)));
    call("printOpen");
    Value zero = constant(0);
    Value size = constant(shape.front());
    Value start = arith::MulIOp::create(emit_, row, size);
    auto loop = scf::ForOp::create(emit_, zero, size, constant(1));

    emit_.setInsertionPointToStart(loop.getBody());
    Value index = loop.getInductionVar();
    auto later = scf::IfOp::create(
        emit_, arith::CmpIOp::create(emit_, arith::CmpIPredicate::ne, index, zero), false);
    emit_.setInsertionPointToStart(later.thenBlock());
    call("printComma");
    emit_.setInsertionPointAfter(later);
    printRows(flat, shape.drop_front(), arith::AddIOp::create(emit_, start, index));

    emit_.setInsertionPointAfter(loop);
    call("printClose");
  }

  Value constant(int64_t value) { return arith::ConstantIndexOp::create(emit_, value); }

  void call(StringRef name, ValueRange arguments = {}) {
    callPrinter(emit_, symbols_, name, arguments);
  }

  vector::PrintOp print_;
  SymbolTable &symbols_;
  Emitter emit_;
};

} // namespace

LogicalResult lowerPrints(ModuleOp module) {
  SymbolTable symbols(module);
  for (auto print : collect<vector::PrintOp>(module))
    if (failed(Printer(print, symbols).run()))
      return failure();
  for (auto print : collect<gpu::PrintfOp>(module)) {
    Emitter emit(print);
    const FailureOr<Value> text = emulate::formatText(emit, print, symbols);
    if (failed(text))
      return failure();
    callPrinter(emit, symbols, "printString", *text);
    print.erase();
  }
  return success();
}

} // namespace rt::lower
