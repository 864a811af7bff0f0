// Control flow, and what the lanes of a warp do together.

#include "opcodes.h"

namespace rt::ptx {
namespace {

void nothing(Warp &, const Instruction &) {}

uint32_t membersOf(Warp &warp, const Instruction &instruction, unsigned lane) {
  return warp.registers[instruction.operands.back()][lane] & warp.active;
}

void shuffleByIndex(Warp &warp, const Instruction &instruction) {
  const Lanes values = warp.operand(instruction, 1);
  forEachLane(warp.active, [&](unsigned lane) {
    const uint32_t index = warp.operand(instruction, 2)[lane] % kLanes;
    const uint32_t bounds = warp.operand(instruction, 3)[lane];
    const uint32_t segment = (bounds >> 8) % kLanes, first = lane & segment;
    const uint32_t wanted = first | (index & ~segment), last = first | (bounds % kLanes & ~segment);
    const uint32_t source = wanted <= last ? wanted : lane;
    warp.operand(instruction, 0)[lane] =
        membersOf(warp, instruction, lane) >> source & 1 ? values[source] : kGarbage;
  });
}

void ballot(Warp &warp, const Instruction &instruction) {
  uint32_t votes = 0;
  forEachLane(warp.active,
              [&](unsigned lane) { votes |= (warp.operand(instruction, 1)[lane] & 1) << lane; });
  forEachLane(warp.active, [&](unsigned lane) {
    warp.operand(instruction, 0)[lane] = votes & membersOf(warp, instruction, lane);
  });
}

} // namespace

void addWarpOps(Opcodes &op) {
  op.add("bra", {nothing, 0, Flow::Branch});
  op.add("bra.uni", {nothing, 0, Flow::Branch});
  op.add("ret", {nothing, 0, Flow::Exit});
  op.add("exit", {nothing, 0, Flow::Exit});
  op.add("trap", {[](Warp &, const Instruction &) { throw Fault("a thread trapped"); }, 0});
  op.add("bar.sync", {nothing, 1, Flow::Barrier});
  op.add("shfl.sync.idx.b32", {shuffleByIndex, 5, Flow::Members});
  op.add("vote.sync.ballot.b32", {ballot, 3, Flow::Members});
}

} // namespace rt::ptx
