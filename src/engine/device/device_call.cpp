// The steps of a call on the CPU, with the bytes brought to the host before each step that reads
// them.
#include "engine/device/device_call.h"

#include "engine/device/device_values.h"
#include "engine/device/pending.h"
#include "engine/device/session.h"
#include "engine/device/stand_ins.h"
#include "engine/values.h"

namespace rt {
namespace {

class DeviceCall {
public:
  /// With `pending`, the call waits for the device only when the host needs its data.
  DeviceCall(Operands &operands, Call &call, const StandIns &standIns, const CallLimits &limits,
             Pending *pending)
      : operands_(operands), call_(call), module_(*operands.function.module), pending_(pending),
        resultsOnDevice_(standIns.anyArgumentOnDevice() || pending),
        deviceResults_(operands.results.size()),
        session_(module_.image(), {.memoryLimit = call.ledger.limit(),
                                   .hostStream = limits.stream,
                                   .interruption = &call.interruption,
                                   .enqueued = pending != nullptr,
                                   .program = module_.deviceProgram()}),
        mirrors_(session_.mirrors) {
    call.device = &session_;
    call.frame.services = &services_;
    standIns.addMirrors(mirrors_);
    mirrors_.stream().begin(standIns.accesses());
  }

  void run(Scratch &scratch) {
    void *const *resultSlots = prepareResults(operands_, call_, scratch);
    mirrorCallersMemory();
    prepareCopies();
    void *const *argumentSlots = passArguments(operands_, call_, scratch);
    mirrorCopies();
    runEntry(call_, argumentSlots, resultSlots);

    if (!call_.hasFailed())
      attempt([&] { routeResults(); });
    // After a failure too, as on the CPU.
    attempt([&] { fetchArguments(); });
    attempt([&] { returnArguments(); });
    if (call_.hasFailed())
      call_.throwFailure();
    deliver();
  }

private:
  template <typename Step>
  void attempt(Step step) {
    if (call_.status() == RT_ERROR_CANCELLED)
      return; // the host does not want to wait for the device
    try {
      step();
      if (std::optional<std::string> fault = session_.fault())
        call_.frame.fail(RT_ERROR_CHECK, std::move(*fault));
    } catch (const Error &error) {
      call_.frame.fail(error.code(), error.what());
    }
  }

  /// Ends a step, of which the device may still have work to do if the call is enqueued.
  void flush() {
    mirrors_.flushResident();
    if (!pending_ || !module_.deviceProgram()->device().backend().create_event ||
        call_.hasFailed() || mirrors_.stream().usesHostMemory())
      mirrors_.wait();
  }

  bool isPassedInPlace(size_t index) const {
    const Argument &argument = operands_.arguments[index];
    return operands_.isBuffer(index) && !argument.resident && !argument.copied &&
           argument.given.count != 0;
  }

  void mirrorCallersMemory() {
    std::vector<Span> spans;
    std::vector<View> writable;
    for (size_t i = 0; i < operands_.arguments.size(); ++i) {
      if (!isPassedInPlace(i))
        continue;
      const View &view = operands_.arguments[i].given;
      if (operands_.hasFlag(i, RT_PARAMETER_CONSUMED)) {
        auto *block = static_cast<Block *>(operands_.argumentValues[i].owner);
        mirrors_.addBlock(Span::of(block->data(), block->size)).newerOnHost.add(Span::of(view));
        continue;
      }
      spans.push_back(Span::of(view));
      if (operands_.hasFlag(i, RT_PARAMETER_WRITTEN | RT_PARAMETER_DONATABLE))
        writable.push_back(view);
    }
    for (Span span : mergeOverlapping(std::move(spans)))
      mirrors_.add({.kind = Mirror::Kind::Caller, .span = span, .writable = false})
          .newerOnHost.add(span);

    for (size_t i = 0; i < call_.offeredBuffers.size(); ++i) {
      const Result &result = operands_.results[i];
      if (call_.offeredBuffers[i].data && !result.resident) {
        mirrors_.add({.kind = Mirror::Kind::Caller, .span = Span::of(result.target)});
        writable.push_back(result.target);
      }
    }
    for (const View &view : writable) {
      Mirror &mirror = *mirrors_.containing(Span::of(view));
      mirror.writable = true;
      mirror.writableViews.push_back(view);
    }
  }

  /// A plain copy of a device value is made on the device. One to another layout takes the host.
  void prepareCopies() {
    bool fetched = false;
    for (size_t i = 0; i < operands_.arguments.size(); ++i) {
      Argument &argument = operands_.arguments[i];
      if (!argument.resident || !argument.copied)
        continue;
      argument.copiedOnDevice =
          argument.given.dense && operands_.signature.arguments[i].rowMajor && !argument.copyBack;
      if (!argument.copiedOnDevice)
        fetched |= mirrors_.fetch(Span::of(argument.given));
    }
    if (fetched)
      mirrors_.wait();
  }

  void mirrorCopies() {
    for (const Argument &argument : operands_.arguments) {
      if (!argument.copied || argument.twin || argument.copy.count == 0)
        continue;
      Span span = Span::of(argument.copy);
      Mirror &mirror = mirrors_.addBlock(span);
      if (argument.copiedOnDevice)
        mirrors_.copyOut(Span::of(argument.given), mirrors_.overwrite(span));
      else
        mirror.newerOnHost.add(span);
    }
  }

  /// Starts each result on its way. Those that stay on the device then look to `deliverResults`
  /// like ones that were built in place.
  void routeResults() {
    readReturnedBuffers(operands_);
    for (size_t i = 0; i < operands_.results.size(); ++i) {
      Result &result = operands_.results[i];
      if (operands_.signature.results[i].kind != RT_VALUE_MEMREF)
        continue;
      if (result.resident && isSameView(result.returned, result.target))
        continue;
      if (result.supplied ? result.resident && result.target.dense : resultsOnDevice_)
        deviceResults_[i] = mirrors_.extract(result.returned);
      else
        mirrors_.fetch(Span::of(result.returned));
    }
    // Only now, since one result may come from the buffer that another goes to.
    for (size_t i = 0; i < operands_.results.size(); ++i) {
      Result &result = operands_.results[i];
      if (!deviceResults_[i].memory)
        continue;
      if (result.supplied) {
        char *from = std::exchange(deviceResults_[i], {}).first;
        if (result.target.count != 0)
          mirrors_.stream().copy(RT_COPY_ON_DEVICE, mirrors_.overwrite(Span::of(result.target)),
                                 from, result.target.bytes());
      }
      result.supplied = true;
      result.target = result.returned;
    }
  }

  void fetchArguments() {
    for (size_t i = 0; i < operands_.arguments.size(); ++i) {
      const Argument &argument = operands_.arguments[i];
      if (argument.copyBack)
        mirrors_.fetch(Span::of(argument.copy));
      else if (isPassedInPlace(i) && operands_.hasFlag(i, RT_PARAMETER_WRITTEN) &&
               !operands_.hasFlag(i, RT_PARAMETER_CONSUMED))
        mirrors_.fetch(Span::of(argument.given));
    }
    flush();
  }

  void returnArguments() {
    for (const Argument &argument : operands_.arguments)
      if (argument.copyBack && argument.resident)
        mirrors_.useOnHost(Span::of(argument.given), abi::HostUse::Write);
    copyArgumentsBack(operands_);
    flush();
  }

  void submit() {
    Stream &stream = mirrors_.stream();
    for (size_t i = 0; i < deviceResults_.size(); ++i)
      if (deviceResults_[i].memory)
        stream.promise(Span::of(deviceResults_[i].first, operands_.results[i].returned.bytes()));
    pending_->device = stream.device().shared_from_this();
    pending_->submission = stream.submit();
  }

  void deliver() {
    for (const Result &result : operands_.results)
      if (result.resident && !isSameView(result.returned, result.target))
        mirrors_.useOnHost(Span::of(result.target), abi::HostUse::Write);
    deliverResults(operands_, call_);
    try {
      flush();
      if (pending_)
        submit();
      for (size_t i = 0; i < deviceResults_.size(); ++i)
        if (auto [memory, first] = deviceResults_[i]; memory)
          operands_.resultValues[i] = ownedDeviceValue(
              *module_.cpu().allocator, operands_.signature.results[i].elementType,
              operands_.results[i].returned.sizes, mirrors_.stream().memory().take(memory), first);
    } catch (const std::exception &) {
      for (size_t i = 0; i < deviceResults_.size(); ++i)
        if (deviceResults_[i].memory || !operands_.results[i].supplied)
          releaseValue(operands_.resultValues[i]);
      throw;
    }
  }

  Operands &operands_;
  Call &call_;
  const Module &module_;
  Pending *pending_;
  bool resultsOnDevice_;
  /// Of the results that become new device values.
  std::vector<DeviceBuffer> deviceResults_;
  abi::Services services_ = deviceServices();
  DeviceSession session_;
  Mirrors &mirrors_;
};

} // namespace

void runOnDevice(Operands &operands, Scratch &scratch, const Configuration *options,
                 ThreadState &thread, uintptr_t stackLimit) {
  Pending *pending = Pending::claim();
  const Module &module = *operands.function.module;
  CallLimits limits = module.limits();
  if (options)
    options->applyTo(limits);
  if (pending) {
    pending->limits = module.limits(); // what the call's own options point at may soon be gone
    pending->limits.timeoutMilliseconds = limits.timeoutMilliseconds;
  }
  StandIns standIns(operands, module.deviceProgram()->device(), scratch);
  checkOperands(operands);
  Call call(operands.function, options, thread, stackLimit);
  DeviceCall(operands, call, standIns, limits, pending).run(scratch);
}

} // namespace rt
