// The ops of the mpi dialect as calls of the engine. An error ends the call, unless the program
// reads the op's `!mpi.retval`.
//
//   %status = mpi.barrier(%comm) -> !mpi.retval
//     ==>  call @rt.mpi.catch();  call @rt.mpi.barrier(%comm);  %status = call @rt.mpi.status()
#include "compiler/mpi/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MPI/IR/MPI.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rt::spmd {
namespace {

std::optional<abi::Reduction> reductionOf(mlir::mpi::MPI_ReductionOpEnum op) {
  using enum abi::Reduction;
  // In the enum's order, from MPI_MAX to MPI_MAXLOC.
  constexpr std::array kReductions{Max,       Min,   Sum,        Product, LogicalAnd,  BitAnd,
                                   LogicalOr, BitOr, LogicalXor, BitXor,  MinLocation, MaxLocation};
  const size_t position = static_cast<size_t>(op) - 1;
  return position < kReductions.size() ? std::optional(kReductions[position]) : std::nullopt;
}

/// A communicator that goes to the host is the host's to free.
bool reachesHost(Value communicator) {
  return llvm::any_of(communicator.getUsers(), [](Operation *user) {
    return isa<func::ReturnOp>(user) && user->getParentOfType<func::FuncOp>().isPublic();
  });
}

/// The operands no longer have the types that the ops' accessors expect, so they go by position.
class MpiOpLowering {
public:
  MpiOpLowering(RankBuilder &build, Operation *op) : build_(build), op_(op) {}

  Replacement run() {
    using namespace mlir::mpi;
    if (isa<InitOp, FinalizeOp>(op_)) // the engine starts MPI, and ends it with the process
      return withStatus("world", {}, /*givesValue=*/false);
    if (isa<CommWorldOp>(op_))
      return withStatus("world", {}, /*givesValue=*/true);
    if (isa<CommRankOp, CommSizeOp>(op_))
      return withStatus(isa<CommRankOp>(op_) ? "rank" : "size", {operand(0)}, /*givesValue=*/true);
    if (isa<CommSplitOp>(op_))
      return withStatus("split",
                        {operand(0), operand(1), operand(2), reachesHost(op_->getResults().back())},
                        /*givesValue=*/true);
    if (isa<SendOp, ISendOp, RecvOp, IRecvOp>(op_))
      return transfer(isa<RecvOp, IRecvOp>(op_), isa<ISendOp, IRecvOp>(op_));
    if (auto reduce = dyn_cast<AllReduceOp>(op_))
      return allReduce(reduce);
    if (isa<Barrier, Wait>(op_))
      return withStatus(op_->getName().stripDialect(), {operand(0)}, /*givesValue=*/false);
    if (isa<ErrorClassOp>(op_))
      return withStatus("class", {operand(0)}, /*givesValue=*/true);
    if (auto check = dyn_cast<RetvalCheckOp>(op_))
      return withStatus("has_class", {operand(0), static_cast<int64_t>(check.getErrclass())},
                        /*givesValue=*/true);
    return op_->emitOpError("is not supported");
  }

private:
  Value operand(unsigned position) const { return op_->getOperand(position); }

  Replacement transfer(bool receives, bool returnsAtOnce) {
    const Value buffer = operand(0);
    SmallVector<Argument> arguments{Argument(buffer, /*isWritten=*/receives), widthOf(buffer),
                                    operand(2), operand(1), operand(3)};
    // Its address tells the memory plan that the buffer is in use after the call, until the wait.
    if (receives && returnsAtOnce)
      arguments.push_back(
          memref::ExtractAlignedPointerAsIndexOp::create(build_, buffer).getResult());
    return withStatus(op_->getName().stripDialect(), arguments, /*givesValue=*/returnsAtOnce);
  }

  Replacement allReduce(mlir::mpi::AllReduceOp reduce) {
    const Type element = getElementTypeOrSelf(operand(0));
    const std::optional<abi::Reduction> reduction = reductionOf(reduce.getOp());
    if (!reduction)
      return reduce.emitOpError("cannot reduce with ") << stringifyEnum(reduce.getOp());
    if (element != getElementTypeOrSelf(operand(1)))
      return reduce.emitOpError("needs two buffers of one element type");
    const FailureOr<rt_element_type> type = reducibleType(reduce, element, *reduction);
    if (failed(type))
      return failure();
    return withStatus("allreduce",
                      {operand(0), Argument(operand(1), /*isWritten=*/true), int64_t{*type},
                       static_cast<int64_t>(*reduction), operand(2)},
                      /*givesValue=*/false);
  }

  /// The op's results are an optional status, and then perhaps the call's value.
  SmallVector<Value> withStatus(StringRef name, ArrayRef<Argument> arguments, bool givesValue) {
    const bool hasStatus = op_->getNumResults() > (givesValue ? 1 : 0);
    const bool readsStatus = hasStatus && !op_->getResult(0).use_empty();
    if (readsStatus)
      build_.call(abi::kMpiPrefix, "catch", {});
    const Index value = build_.call(abi::kMpiPrefix, name, arguments);
    SmallVector<Index> numbers;
    if (hasStatus)
      numbers.push_back(readsStatus ? build_.call(abi::kMpiPrefix, "status", {}) : value);
    if (givesValue)
      numbers.push_back(value);
    SmallVector<Value> results;
    for (auto [number, type] : llvm::zip_equal(numbers, op_->getResultTypes()))
      results.push_back(arith::IndexCastOp::create(build_, type, number.value));
    return results;
  }

  RankBuilder &build_;
  Operation *op_;
};

} // namespace

Replacement lowerMpiOp(RankBuilder &build, Operation *op) { return MpiOpLowering(build, op).run(); }

void replaceMpiTypes(ModuleOp module) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](Type type) -> std::optional<Type> {
    if (!isa<mlir::mpi::MPIDialect>(type.getDialect()))
      return std::nullopt;
    return IntegerType::get(type.getContext(), isa<mlir::mpi::RequestType>(type) ? 64 : 32);
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

} // namespace rt::spmd
