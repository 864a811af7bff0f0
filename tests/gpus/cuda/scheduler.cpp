#include "scheduler.h"

#include <algorithm>

namespace rt::ptx {

bool Scheduler::runToBarrier() {
  while (!paths_.empty()) {
    const auto first = std::ranges::find(paths_, false, &Path::isBlocked);
    if (first == paths_.end())
      throw Fault(kernel_->name + ": " + kernel_->code[paths_.front().next].text +
                  ": it waits for lanes that never come");
    const Path path = *first;
    paths_.erase(first);
    if (follow(path))
      return true;
  }
  return false;
}

void Scheduler::add(Path path) {
  if (path.lanes == 0)
    return;
  const auto place = std::ranges::lower_bound(paths_, path.next, {}, &Path::next);
  if (place != paths_.end() && place->next == path.next)
    *place = {path.next, path.lanes | place->lanes};
  else
    paths_.insert(place, path);
}

uint32_t Scheduler::guarded(const Instruction &instruction, uint32_t lanes) const {
  uint32_t set = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    set |= (warp_->registers[instruction.guard][lane] & 1) << lane;
  return lanes & (instruction.guardValue ? set : ~set);
}

/// Those of `lanes` that need not wait for others.
uint32_t Scheduler::ready(const Instruction &instruction, uint32_t lanes) const {
  if (instruction.flow != Flow::Members)
    return lanes == (instruction.flow == Flow::Barrier ? live_ : kAllLanes) ? lanes : 0;
  const Lanes &masks = warp_->registers[instruction.operands.back()];
  uint32_t complete = 0;
  forEachLane(lanes, [&](unsigned lane) {
    if (!(masks[lane] >> lane & 1))
      throw Fault("a lane is not in its own mask");
    complete |= static_cast<uint32_t>((masks[lane] & live_ & ~lanes) == 0) << lane;
  });
  return complete;
}

bool Scheduler::follow(Path path) {
  const std::vector<Instruction> &code = kernel_->code;
  const auto ahead = std::ranges::upper_bound(paths_, path.next, {}, &Path::next);
  const size_t stop = ahead == paths_.end() ? code.size() : ahead->next;
  size_t next = path.next;
  const auto where = [&] { return kernel_->name + ": " + code[next].text + ": "; };
  try {
    for (; next < stop; ++next) {
      const Instruction &instruction = code[next];
      const uint32_t lanes = instruction.isGuarded ? guarded(instruction, path.lanes) : path.lanes;
      if (lanes == 0)
        continue;
      warp_->active = lanes;
      if (instruction.flow == Flow::Next) {
        instruction.run(*warp_, instruction);
        continue;
      }
      if (instruction.flow == Flow::Branch) {
        add({static_cast<size_t>(instruction.offset), lanes});
      } else if (instruction.flow == Flow::Exit) {
        live_ &= ~lanes;
        for (Path &other : paths_)
          other.isBlocked = false;
      } else {
        warp_->active = ready(instruction, lanes);
        if (warp_->active)
          instruction.run(*warp_, instruction);
        add({next, lanes & ~warp_->active, /*isBlocked=*/true});
        add({next + 1, warp_->active});
      }
      add({next + 1, path.lanes & ~lanes});
      return instruction.flow == Flow::Barrier && warp_->active;
    }
  } catch (const Misalignment &fault) {
    throw Misalignment(where() + fault.what());
  } catch (const Fault &fault) {
    throw Fault(where() + fault.what());
  }
  if (next == code.size())
    throw Fault(kernel_->name + ": a thread ran past the last instruction");
  add({next, path.lanes});
  return false;
}

} // namespace rt::ptx
