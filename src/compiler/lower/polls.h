// The points at which running code can be stopped. See artifact/polling.h.
#pragma once

#include "compiler/lower/branch_loop.h"
#include "compiler/lower/emitter.h"

namespace rt::lower {

/// Puts polls wherever a module in the llvm dialect could otherwise run for long.
void placePolls(mlir::ModuleOp module);

/// Until the frame is threaded, a poll is a call of this function with the fuel that it spends.
inline constexpr llvm::StringLiteral kSpendFunction = "rt.spend";

/// Emits polls, in the forms that suit each kind of loop.
class PollEmitter {
public:
  explicit PollEmitter(mlir::SymbolTable &symbols) : symbols_(symbols) {}

  void pollAtEnd(mlir::Block *block, int64_t work);
  /// Before the loop, for `work` and all of the loop's iterations.
  void pollBefore(const mlir::CFGLoop &loop, CountedLoop counted, int64_t workPerTrip,
                  int64_t work);
  /// Runs the loop in long stretches, with a poll after each. Its iterations stay as they are.
  void pollBetweenStretches(const mlir::CFGLoop &loop, CountedLoop counted, int64_t workPerTrip);
  /// The same for a loop of any form, which then counts down in a register.
  void pollOnCountdown(const mlir::CFGLoop &loop, int64_t workPerTrip);

private:
  void spend(Emitter &emit, mlir::Value work);
  /// A block that polls, and then goes on with `arguments` at `stretch`.
  mlir::Block *addPause(mlir::Block *stretch, mlir::ValueRange arguments);

  mlir::SymbolTable &symbols_;
};

} // namespace rt::lower
