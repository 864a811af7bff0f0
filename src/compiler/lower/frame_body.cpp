#include "compiler/lower/frame_body.h"

#include "artifact/polling.h"
#include "compiler/dialect/rt_dialect.h"
#include "compiler/lower/messages.h"
#include "compiler/lower/polls.h"
#include "compiler/stages.h"
#include "runtime/types.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::lower {
namespace {

using LLVM::ICmpPredicate;

/// The weights of a branch that goes on, against one that fails.
constexpr std::pair<uint32_t, uint32_t> kRarelyFails = {1U << 20, 1};

class BodyRewriter {
public:
  BodyRewriter(LLVM::LLVMFuncOp function, FramedModule &module)
      : function_(function), module_(module), frame_(function.getArgument(0)) {}

  void run() {
    // Backwards, so that each split of a block moves only the ops up to the last one.
    const auto ops = collect<Operation *>(function_);
    for (Operation *op : llvm::reverse(ops))
      TypeSwitch<Operation *>(op)
          .Case<ir::CheckOp, ir::AllocateOp, ir::ReleaseOp, ir::ParallelForOp, ir::CallImportOp,
                ir::LaunchOp, ir::UseOnHostOp, ir::ThreadCountOp, ir::StackRoomOp, ir::StartTimerOp,
                ir::StopTimerOp, LLVM::CallOp, LLVM::ReturnOp>([&](auto typed) {
            Emitter emit(op);
            rewrite(emit, typed);
          });
  }

private:
  void rewrite(Emitter &emit, ir::CheckOp check) {
    Block *failing = function_.addBlock();
    Emitter cold(check.getLoc(), failing);
    Value values =
        check.getValues().empty() ? cold.null() : roomForValues(check.getValues().size());
    for (auto [position, value] : llvm::enumerate(check.getValues()))
      cold.store(value, values, position * sizeof(int64_t));
    Value format = text(cold, escapePercents(placeOf(check.getLoc())) + check.getMessage().str());
    Value code = cold.i32(RT_ERROR_CHECK);
    callService(cold, offsetof(abi::Services, fail), cold.getI32Type(), {code, format, values});
    LLVM::BrOp::create(cold, code, exit());
    goOnIf(emit, check.getCondition(), failing, {});
    check.erase();
  }

  void rewrite(Emitter &emit, ir::AllocateOp allocate) {
    const std::optional<uint64_t> position = allocate.getPosition();
    Value detail = emit.i64(static_cast<int64_t>(position.value_or(allocate.getAlignment())));
    LLVM::CallOp call = callService(
        emit,
        position ? offsetof(abi::Services, allocateResult) : offsetof(abi::Services, allocate),
        emit.pointerType(), {allocate.getBytes(), detail, text(emit, placeOf(emit.getLoc()))});
    // A result's block may be the caller's, of which nothing is known.
    if (!position)
      call.setResAttrsAttr(emit.getArrayAttr(emit.getDictionaryAttr(
          {{LLVM::LLVMDialect::getAlignAttrName(), emit.getI64IntegerAttr(abi::kAlignment)},
           {LLVM::LLVMDialect::getNoAliasAttrName(), emit.getUnitAttr()}})));

    Block *failing = function_.addBlock();
    Emitter cold(emit.getLoc(), failing);
    LLVM::BrOp::create(cold, recordedStatus(cold), exit());
    goOnIf(emit, emit.compare(ICmpPredicate::ne, call.getResult(), emit.null()), failing, {});
    replace(allocate, call.getResult());
  }

  void rewrite(Emitter &emit, ir::ReleaseOp release) {
    delegate(emit, release, offsetof(abi::Services, release),
             {release.getBlock(), text(emit, placeOf(emit.getLoc()))});
  }

  void rewrite(Emitter &emit, ir::ParallelForOp loop) {
    LLVM::LLVMFuncOp body = module_.framed.lookup(loop.getTaskAttr().getAttr());
    // A short loop calls it directly, which is not worth a second copy.
    body.setNoInline(true);
    Value task = LLVM::AddressOfOp::create(emit, body);
    if (!function_->hasAttr(kKernelAttr))
      return delegate(emit, loop, offsetof(abi::Services, parallelFor),
                      {loop.getCount(), task, loop.getCaptures()});
    goOnIfOk(emit, callEngine(emit, abi::kKernelLoopSymbol,
                              {frame_, loop.getCount(), task, loop.getCaptures()}));
    loop.erase();
  }

  void rewrite(Emitter &emit, ir::CallImportOp call) {
    delegate(emit, call, offsetof(abi::Services, callImport),
             {emit.i64(static_cast<int64_t>(call.getSlot())), call.getInputs(), call.getOutputs()});
  }

  void rewrite(Emitter &emit, ir::LaunchOp launch) {
    delegate(emit, launch, offsetof(abi::Services, launch),
             {emit.i64(static_cast<int64_t>(launch.getKernel())), launch.getShape(),
              launch.getInputs(), text(emit, placeOf(emit.getLoc()))});
  }

  void rewrite(Emitter &emit, ir::UseOnHostOp use) {
    const abi::HostUse kind = use.getWrites() ? abi::HostUse::Write : abi::HostUse::Read;
    delegate(emit, use, offsetof(abi::Services, useOnHost),
             {use.getBegin(), use.getEnd(), emit.i64(static_cast<int64_t>(kind))});
  }

  void rewrite(Emitter &emit, ir::StartTimerOp start) {
    replace(
        start,
        callService(emit, offsetof(abi::Services, startTimer), emit.getI64Type(), {}).getResult());
  }

  void rewrite(Emitter &emit, ir::StopTimerOp stop) {
    const std::string place = placeOf(stop.getLoc());
    delegate(emit, stop, offsetof(abi::Services, stopTimer),
             {stop.getStart(), emit.i64(static_cast<int64_t>(stop.getNumber())),
              text(emit, stop.getLabel().str()), text(emit, StringRef(place).rtrim(": ").str()),
              stop.getFlops(), stop.getBytes()});
  }

  /// Its only users are casts from index to i64.
  void rewrite(Emitter &emit, ir::ThreadCountOp query) {
    Value count = emit.load(emit.getI64Type(), frame_, offsetof(abi::Frame, threadCount));
    for (Operation *user : llvm::make_early_inc_range(query->getUsers()))
      replace(user, count);
    query.erase();
  }

  void rewrite(Emitter &emit, ir::StackRoomOp query) {
    Value top = LLVM::StackSaveOp::create(emit, emit.pointerType());
    Value limit = emit.load(emit.getI64Type(), frame_, offsetof(abi::Frame, stackLimit));
    Value room =
        LLVM::SubOp::create(emit, LLVM::PtrToIntOp::create(emit, emit.getI64Type(), top), limit);
    replace(query, room);
  }

  void rewrite(Emitter &emit, LLVM::CallOp call) {
    if (!call.getCalleeAttr()) {
      call.setTailCallKind(LLVM::TailCallKind::None);
      emit.setInsertionPointAfter(call);
      return goOnIfOk(emit, recordedStatus(emit));
    }
    if (call.getCallee() == kSpendFunction)
      return rewritePoll(emit, call);
    LLVM::LLVMFuncOp callee = module_.framed.lookup(call.getCalleeAttr().getAttr());
    if (!callee)
      return;
    SmallVector<Value> operands = {frame_};
    llvm::append_range(operands, call.getArgOperands());
    auto framedCall = LLVM::CallOp::create(emit, callee, operands);
    Value returned = framedCall.getResult();
    if (call.getResult())
      call.getResult().replaceAllUsesWith(LLVM::ExtractValueOp::create(emit, returned, 1));
    goOnIfOk(emit, statusOf(emit, returned));
    call.erase();
  }

  void rewritePoll(Emitter &emit, LLVM::CallOp spend) {
    Value fuel = emit.load(emit.getI64Type(), frame_, abi::kFuelOffset);
    fuel = LLVM::SubOp::create(emit, fuel, spend.getOperand(0));
    emit.store(fuel, frame_, abi::kFuelOffset);
    Block *empty = function_.addBlock();
    goOnIf(emit, emit.compare(ICmpPredicate::sge, fuel, emit.i64(0)), empty, {});

    Emitter cold(emit.getLoc(), empty);
    Value status = callEngine(cold, abi::kPollSymbol, {frame_});
    LLVM::CondBrOp::create(cold, cold.compare(ICmpPredicate::eq, status, cold.i32(RT_OK)),
                           spend->getBlock(), ValueRange(), exit(), status, kRarelyFails);
    spend.erase();
  }

  /// Calls a runtime symbol that returns a status.
  Value callEngine(Emitter &emit, StringRef name, ArrayRef<Value> arguments) {
    auto callee = module_.symbols.lookup<LLVM::LLVMFuncOp>(name);
    if (!callee) {
      OpBuilder detached(emit.getContext());
      const SmallVector<Type> types(ValueRange(arguments).getTypes());
      callee = LLVM::LLVMFuncOp::create(detached, emit.getUnknownLoc(), name,
                                        LLVM::LLVMFunctionType::get(emit.getI32Type(), types));
      module_.symbols.insert(callee);
    }
    return LLVM::CallOp::create(emit, callee, arguments).getResult();
  }

  void rewrite(Emitter &emit, LLVM::ReturnOp done) {
    emitReturn(emit, emit.i32(RT_OK), done.getArg());
    done.erase();
  }

  void emitReturn(Emitter &emit, Value status, Value result) {
    Type type = function_.getFunctionType().getReturnType();
    Value returned = status;
    if (type != status.getType())
      returned = LLVM::InsertValueOp::create(emit, LLVM::ZeroOp::create(emit, type), status,
                                             ArrayRef<int64_t>{0});
    if (result)
      returned = LLVM::InsertValueOp::create(emit, returned, result, 1);
    LLVM::ReturnOp::create(emit, returned);
  }

  /// Takes a failure's status, and returns it.
  Block *exit() {
    if (!exit_) {
      exit_ = function_.addBlock();
      Emitter emit(function_.getLoc(), exit_);
      emitReturn(emit, exit_->addArgument(emit.getI32Type(), emit.getLoc()), Value());
    }
    return exit_;
  }

  static void goOnIf(Emitter &emit, Value condition, Block *failing, ValueRange operands) {
    Block *before = emit.getInsertionBlock();
    Block *after = before->splitBlock(emit.getInsertionPoint());
    emit.setInsertionPointToEnd(before);
    LLVM::CondBrOp::create(emit, condition, after, ValueRange(), failing, operands, kRarelyFails);
  }

  void goOnIfOk(Emitter &emit, Value status) {
    goOnIf(emit, emit.compare(ICmpPredicate::eq, status, emit.i32(RT_OK)), exit(), status);
  }

  /// Replaces `op` with a service that returns a status.
  void delegate(Emitter &emit, Operation *op, size_t service, ArrayRef<Value> arguments) {
    goOnIfOk(emit, callService(emit, service, emit.getI32Type(), arguments).getResult());
    op->erase();
  }

  LLVM::CallOp callService(Emitter &emit, size_t service, Type result, ArrayRef<Value> arguments) {
    Value services = emit.load(emit.pointerType(), frame_, offsetof(abi::Frame, services));
    SmallVector<Value> operands = {
        emit.load(emit.pointerType(), services, static_cast<int64_t>(service)), frame_};
    llvm::append_range(operands, arguments);
    const SmallVector<Type> types(ValueRange(operands).drop_front().getTypes());
    return LLVM::CallOp::create(emit, LLVM::LLVMFunctionType::get(result, types), operands);
  }

  Value recordedStatus(Emitter &emit) {
    return emit.load(emit.getI32Type(), frame_, offsetof(abi::Frame, status));
  }

  /// One array serves all of the function's checks.
  Value roomForValues(size_t count) {
    if (count > valueCapacity_) {
      valueCapacity_ = std::max<size_t>(count, 4);
      Emitter emit(&function_.front().front());
      values_ = emit.stackSlot(emit.getI64Type(), static_cast<int64_t>(valueCapacity_));
    }
    return values_;
  }

  Value text(Emitter &emit, std::string content) {
    llvm::replace(content, '\0', ' ');
    LLVM::GlobalOp &global = module_.texts[content];
    if (!global)
      global = addByteArray(module_.symbols, emit.getLoc(),
                            "rt.text." + std::to_string(module_.texts.size()), content + '\0');
    return LLVM::AddressOfOp::create(emit, global);
  }

  LLVM::LLVMFuncOp function_;
  FramedModule &module_;
  Value frame_;
  Block *exit_ = nullptr;
  Value values_;
  size_t valueCapacity_ = 0;
};

} // namespace

void rewriteFramedBody(LLVM::LLVMFuncOp function, FramedModule &module) {
  BodyRewriter(function, module).run();
}

Value statusOf(Emitter &emit, Value returned) {
  if (returned.getType().isInteger())
    return returned;
  return LLVM::ExtractValueOp::create(emit, returned, 0);
}

} // namespace rt::lower
