#pragma once

#include "compiler/codegen/index.h"
#include "compiler/settings.h"

namespace rt::codegen {

using Values = llvm::SmallVector<mlir::Value, 4>;

inline constexpr int64_t kCacheLineBytes = 64;

/// The elements that one step of a loop works on: `count` of them, in values of `width` lanes. A
/// width of 1 means scalars.
struct Lanes {
  Lanes(int64_t width = 1) : width(width), count(width) {}
  Lanes(int64_t width, Index count) : width(width), count(std::move(count)) {}
  bool full() const { return count.is(width); }

  int64_t width;
  Index count;
};

/// The address of an element.
struct Pointer {
  mlir::Value base; // an !llvm.ptr, or a memref whose aligned pointer is meant
  mlir::Type element;
  Index offset;

  Pointer operator+(const Index &elements) const { return {base, element, offset + elements}; }
};

/// A request for room for `count` elements, whose address goes to `slot`.
struct Scratch {
  Pointer &slot;
  mlir::Type element;
  Index count;
};

/// What the base of a Pointer is. A GPU kernel keeps its memrefs, which show what it reads and
/// writes.
enum class Addressing : uint8_t { RawPointers, Memrefs };

/// Builds the control flow of a kernel. What is known at compile time leaves no op.
class Emitter : public mlir::ImplicitLocOpBuilder {
public:
  using CarryingBody = llvm::function_ref<Values(const Index &, const Values &)>;
  using Body = llvm::function_ref<void(const Index &)>;
  using VectorBody = llvm::function_ref<Values(const Index &, const Lanes &, const Values &)>;

  Emitter(mlir::Location loc, const Settings &settings, Addressing addressing)
      : ImplicitLocOpBuilder(loc, loc.getContext()), settings(settings), addressing(addressing) {}

  Values loop(const Index &begin, const Index &end, const Index &step, const Values &carried,
              CarryingBody body);
  void loop(const Index &begin, const Index &end, const Index &step, Body body);
  /// A loop over [0, count) whose body is repeated `factor` times, or wholly if it is that short.
  Values unrolledLoop(const Index &count, int64_t factor, const Values &carried, CarryingBody body);
  /// Covers [begin, end) with full vectors, then one partial vector.
  Values vectorLoop(const Index &begin, const Index &end, int64_t width, const Values &carried,
                    VectorBody body);
  void parallelLoop(const Index &count, Body body);

  Values chooseLess(const Index &a, const Index &b, llvm::function_ref<Values()> then,
                    llvm::function_ref<Values()> otherwise);
  void ifLess(const Index &a, const Index &b, llvm::function_ref<void()> then,
              llvm::function_ref<void()> otherwise = {});
  Index selectLess(const Index &a, const Index &b, const Index &then, const Index &otherwise);

  /// Gives `body` room for `count` elements, which belongs to the running task.
  void withScratch(mlir::Type element, const Index &count,
                   llvm::function_ref<void(const Pointer &)> body);
  void withScratch(llvm::ArrayRef<Scratch> needs, llvm::function_ref<void()> body);
  /// The aligned pointer of a memref, without its offset.
  Pointer pointerTo(mlir::Value memref);

  Index threadCount();
  mlir::Value splat(mlir::Value scalar, int64_t width);
  mlir::Value constant(mlir::TypedAttr scalar, int64_t width);
  mlir::Value zero(mlir::Type element, int64_t width);

  /// How many elements fill a register.
  int64_t lanesOf(mlir::Type element) const;

  /// Every GPU has a fused multiply-add.
  bool hasFma() const { return addressing == Addressing::Memrefs || settings.cpu.hasFma; }

  const Settings settings;
  const Addressing addressing;

private:
  mlir::Value isLess(const Index &a, const Index &b);
};

/// `element`, or a vector of it.
mlir::Type withWidth(mlir::Type element, int64_t width);
int64_t widthOf(mlir::Value value);
int64_t bytesOf(mlir::Type element);

} // namespace rt::codegen
