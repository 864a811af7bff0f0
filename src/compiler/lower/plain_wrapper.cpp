#include "compiler/lower/plain_wrapper.h"

#include "artifact/polling.h"
#include "compiler/lower/frame_body.h"
#include "runtime/types.h"

#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// `@rt.find_frame` gives the thread's frame. On a thread that is in no call it makes one in
/// `%room`, which has no memory, no callbacks and no other threads.
constexpr StringLiteral kFindFrame = R"mlir(
!services = !llvm.array<8 x ptr>
!frame = !llvm.struct<(ptr, i64, i64, i32, i64)>

llvm.func @rt.current_frame() -> !llvm.ptr

llvm.func @rt.alone.refuse(%frame: !llvm.ptr) -> i32 {
  %unavailable = llvm.mlir.constant(11 : i32) : i32
  %status = llvm.getelementptr %frame[0, 3] : (!llvm.ptr) -> !llvm.ptr, !frame
  llvm.store %unavailable, %status : i32, !llvm.ptr
  llvm.return %unavailable : i32
}

llvm.func @rt.alone.allocate(%frame: !llvm.ptr) -> !llvm.ptr {
  %status = llvm.call @rt.alone.refuse(%frame) : (!llvm.ptr) -> i32
  %null = llvm.mlir.zero : !llvm.ptr
  llvm.return %null : !llvm.ptr
}

llvm.func @rt.alone.release() -> i32 {
  %ok = llvm.mlir.zero : i32
  llvm.return %ok : i32
}

llvm.func @rt.alone.loop(%frame: !llvm.ptr, %count: i64, %task: !llvm.ptr, %captures: !llvm.ptr) -> i32 {
  %begin = llvm.mlir.zero : i64
  %status = llvm.call %task(%frame, %captures, %begin, %count)
      : !llvm.ptr, (!llvm.ptr, !llvm.ptr, i64, i64) -> i32
  llvm.return %status : i32
}

llvm.mlir.global constant @rt.alone.services() : !services {
  %allocate = llvm.mlir.addressof @rt.alone.allocate : !llvm.ptr
  %release = llvm.mlir.addressof @rt.alone.release : !llvm.ptr
  %refuse = llvm.mlir.addressof @rt.alone.refuse : !llvm.ptr
  %loop = llvm.mlir.addressof @rt.alone.loop : !llvm.ptr
  %0 = llvm.mlir.zero : !services
  %1 = llvm.insertvalue %allocate, %0[0] : !services
  %2 = llvm.insertvalue %allocate, %1[1] : !services
  %3 = llvm.insertvalue %release, %2[2] : !services
  %4 = llvm.insertvalue %refuse, %3[3] : !services
  %5 = llvm.insertvalue %loop, %4[4] : !services
  %6 = llvm.insertvalue %refuse, %5[5] : !services
  %7 = llvm.insertvalue %refuse, %6[6] : !services
  %8 = llvm.insertvalue %release, %7[7] : !services
  llvm.return %8 : !services
}

llvm.func @rt.find_frame(%room: !llvm.ptr) -> !llvm.ptr {
  %current = llvm.call @rt.current_frame() : () -> !llvm.ptr
  %null = llvm.mlir.zero : !llvm.ptr
  %found = llvm.icmp "ne" %current, %null : !llvm.ptr
  llvm.cond_br %found, ^done(%current : !llvm.ptr), ^alone
^alone:
  %services = llvm.mlir.addressof @rt.alone.services : !llvm.ptr
  %threads = llvm.mlir.constant(1 : i64) : i64
  %0 = llvm.mlir.zero : !frame
  %1 = llvm.insertvalue %services, %0[0] : !frame
  %2 = llvm.insertvalue %threads, %1[2] : !frame
  llvm.store %2, %room : !frame, !llvm.ptr
  llvm.br ^done(%room : !llvm.ptr)
^done(%frame: !llvm.ptr):
  llvm.return %frame : !llvm.ptr
}
)mlir";

// The two services of timers are left out: none is put in code that may be called by address.
static_assert(sizeof(abi::Services) == (8 + 2) * sizeof(void *) && sizeof(abi::PolledFrame) == 40 &&
                  RT_ERROR_UNAVAILABLE == 11 &&
                  std::string_view(abi::kCurrentFrameSymbol) == "rt.current_frame",
              "kFindFrame spells out abi.h");

LLVM::LLVMFuncOp defineFindFrame(SymbolTable &symbols) {
  constexpr StringLiteral kName = "rt.find_frame";
  if (!symbols.lookup(kName)) {
    auto helpers = parseSourceString<ModuleOp>(kFindFrame, symbols.getOp()->getContext());
    if (!helpers)
      return nullptr;
    for (Operation &helper : llvm::make_early_inc_range(*helpers->getBody())) {
      helper.remove();
      symbols.insert(&helper);
    }
  }
  return symbols.lookup<LLVM::LLVMFuncOp>(kName);
}

} // namespace

LogicalResult definePlainWrapper(LLVM::LLVMFuncOp plain, LLVM::LLVMFuncOp framed,
                                 SymbolTable &symbols) {
  LLVM::LLVMFuncOp findFrame = defineFindFrame(symbols);
  if (!findFrame)
    return failure();
  plain.removeMemoryEffectsAttr();
  Emitter emit(plain);
  emit.setInsertionPointToEnd(plain.addEntryBlock(emit));
  Block *run = plain.addBlock();
  Block *skip = plain.addBlock();
  Value room = emit.stackSlot(emit.getI8Type(), sizeof(abi::PolledFrame));
  Value frame = LLVM::CallOp::create(emit, findFrame, room).getResult();
  Value status = emit.load(emit.getI32Type(), frame, offsetof(abi::Frame, status));
  LLVM::CondBrOp::create(emit, emit.compare(LLVM::ICmpPredicate::eq, status, emit.i32(RT_OK)), run,
                         skip);

  emit.setInsertionPointToEnd(run);
  SmallVector<Value> operands = {frame};
  llvm::append_range(operands, plain.getArguments());
  Value returned = LLVM::CallOp::create(emit, framed, operands).getResult();
  emit.store(statusOf(emit, returned), frame, offsetof(abi::Frame, status));
  const bool hasResult = plain.getNumResults() != 0;
  LLVM::ReturnOp::create(emit,
                         hasResult ? LLVM::ExtractValueOp::create(emit, returned, 1) : Value());

  emit.setInsertionPointToEnd(skip);
  LLVM::ReturnOp::create(emit, hasResult ? LLVM::ZeroOp::create(emit, plain.getResultTypes()[0])
                                         : Value());
  return success();
}

} // namespace rt::lower
