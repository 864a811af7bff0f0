#include "engine/call/call.h"

#include "engine/call/call_stack.h"
#include "engine/call/operands.h"
#include "engine/call/plain_call.h"
#include "engine/device/device_call.h"
#include "engine/mpi/session.h"
#include "engine/sparse/call.h"

namespace rt {
namespace {

[[noreturn, gnu::cold]] void refuseCount(const Signature &signature, const std::string &noun,
                                         const std::vector<Parameter> &expected, size_t given) {
  constexpr size_t kMostListed = 8;
  std::string types;
  for (size_t i = 0; i < std::min(expected.size(), kMostListed); ++i)
    types += (i == 0 ? " (" : ", ") + expected[i].text;
  if (!expected.empty())
    types += expected.size() > kMostListed ? ", ...)" : ")";
  throw Error(RT_ERROR_INVALID_ARGUMENT,
              "@" + signature.name + ": expected " + std::to_string(expected.size()) + " " + noun +
                  (expected.size() == 1 ? "" : "s") + types + ", got " + std::to_string(given));
}

[[gnu::noinline]] void runChecked(const Function &function, std::span<rt_value> args,
                                  std::span<rt_value> results, const Configuration *options,
                                  ThreadState &thread, uintptr_t stackLimit) {
  Scratch scratch;
  Operands operands{function,
                    function.info->signature,
                    args,
                    results,
                    scratch.make<Argument>(args.size()),
                    scratch.make<Result>(results.size())};
  if (function.onDevice) [[unlikely]]
    return runOnDevice(operands, scratch, options, thread, stackLimit);
  checkOperands(operands);

  Call call(function, options, thread, stackLimit);
  void *const *resultSlots = prepareResults(operands, call, scratch);
  void *const *argumentSlots = passArguments(operands, call, scratch);
  runEntry(call, argumentSlots, resultSlots);
  // After a failure too, so that a view that was copied ends up as one that was not would.
  if (function.changesArguments)
    copyArgumentsBack(operands);
  if (call.hasFailed())
    call.throwFailure();
  deliverResults(operands, call);
}

/// For a call that a host function makes. It stays on its stack, so that endless recursion through
/// the host ends in an error.
uintptr_t inheritStackLimit(const Function &function, const ThreadState &thread) {
  uintptr_t here = stackPointer();
  uintptr_t limit = thread.stack.contains(here) ? thread.stackLimit : thread.frame->stackLimit;
  if (here < limit)
    throw Error(RT_ERROR_CHECK, "@" + function.info->signature.name +
                                    ": the stack is used up by recursion through a host function");
  return limit;
}

[[gnu::noinline]] void callWithoutEntry(const Function &function, std::span<rt_value> args,
                                        std::span<rt_value> results, const Configuration *options) {
  if (!function.sparse || !function.sparse->flat.entry)
    function.refuseCall();
  callSparse(function, args, results, options);
}

void checkAndRun(const Function &function, std::span<rt_value> args, std::span<rt_value> results,
                 const Configuration *options) {
  const Signature &signature = function.info->signature;
  if (args.size() != signature.arguments.size())
    refuseCount(signature, "argument", signature.arguments, args.size());
  if (results.size() != signature.results.size())
    refuseCount(signature, "result", signature.results, results.size());
  if (!function.entry) [[unlikely]]
    return callWithoutEntry(function, args, results, options);

  ThreadState &thread = threadState();
  if (hasStackToSpare(thread)) [[likely]] {
    if (!function.allowsPlainCalls ||
        !tryPlainCall(function, args.data(), results.data(), options, thread))
      runChecked(function, args, results, options, thread, thread.stackLimit);
    return;
  }
  if (thread.frame)
    return runChecked(function, args, results, options, thread,
                      inheritStackLimit(function, thread));
  runOnOwnStack(*function.module->cpu().allocator, [&](uintptr_t limit) {
    runChecked(function, args, results, options, thread, limit);
  });
}

} // namespace

void callChecked(const Function &function, std::span<rt_value> args, std::span<rt_value> results,
                 const Configuration *options) {
  if (function.info->mpiUse == MpiUse::None || (!function.entry && !function.sparse)) [[likely]]
    return checkAndRun(function, args, results, options);
  mpi::runWithMpi(function, results, options,
                  [&] { checkAndRun(function, args, results, options); });
}

std::unique_ptr<Call> beginUncheckedCall(const Function &function, const Configuration *options) {
  if (!function.entry)
    function.refuseCall();
  if (function.onDevice || function.info->mpiUse != MpiUse::None)
    throw Error(RT_ERROR_INVALID_ARGUMENT,
                "@" + function.info->signature.name +
                    ": only a function on the CPU has unchecked calls, and none that uses MPI");
  ThreadState &thread = threadState();
  // On a fiber the end of the stack is unknown, so nothing is checked.
  uintptr_t limit = thread.stack.contains(stackPointer()) ? thread.stackLimit : 0;
  auto call = std::make_unique<Call>(function, options, thread, limit);
  call->takeTurn();
  return call;
}

} // namespace rt
