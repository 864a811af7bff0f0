// MPI's own operations do only the sums and products of wide numbers. It has no 16-bit floats,
// leaves the maximum of a NaN open, and some builds of Open MPI saturate the sums of narrow
// integers.
#include "engine/mpi/reduce.h"

#include "engine/mpi/transfer.h"
#include "support/element_type.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

namespace rt::mpi {
namespace {

using enum abi::Reduction;

/// How an element is stored, and the type that it is computed in.
template <typename T>
struct Plain {
  using Stored = T;
  static T widen(T value) { return value; }
  static T narrow(T value) { return value; }
};

struct Boolean {
  using Stored = uint8_t;
  static uint8_t widen(uint8_t value) { return value & 1; }
  static uint8_t narrow(uint8_t value) { return value & 1; }
};

struct Bfloat {
  using Stored = uint16_t;
  static float widen(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }
  static uint16_t narrow(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    return std::isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

struct Half {
#ifdef __aarch64__
  using Native = __fp16;
#else
  using Native = _Float16;
#endif
  using Stored = uint16_t;
  static float widen(uint16_t bits) { return std::bit_cast<Native>(bits); }
  static uint16_t narrow(float value) {
    return std::bit_cast<uint16_t>(static_cast<Native>(value));
  }
};

template <abi::Reduction Kind, typename T>
T combine(T a, T b) {
  constexpr bool kIsFloat = std::is_floating_point_v<T>;
  using Wrapping = std::conditional_t<kIsFloat, T, uint64_t>;
  if constexpr (Kind == Sum) {
    return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
  } else if constexpr (Kind == Product) {
    return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
  } else if constexpr (Kind <= MinNumber) {
    constexpr bool kWantsLarger = Kind == Max || Kind == MaxNumber;
    if constexpr (kIsFloat) {
      if (std::isnan(a) || std::isnan(b))
        return std::isnan(a) == (Kind == Max || Kind == Min) ? a : b;
      if (a == b)
        return std::signbit(a) == kWantsLarger ? b : a;
    }
    return (a > b) == kWantsLarger ? a : b;
  } else if constexpr (Kind <= BitXor) {
    auto bitsOf = [](T value) { return static_cast<uint64_t>(value); };
    const uint64_t x = bitsOf(a), y = bitsOf(b);
    return static_cast<T>(Kind == BitAnd ? x & y : Kind == BitOr ? x | y : x ^ y);
  } else {
    const bool x = a != 0, y = b != 0;
    return Kind == LogicalAnd ? x && y : Kind == LogicalOr ? x || y : x != y;
  }
}

template <typename Element, abi::Reduction Kind>
void combineAll(void *others, void *results, int *count, void *) {
  const auto *from = static_cast<const typename Element::Stored *>(others);
  auto *to = static_cast<typename Element::Stored *>(results);
  for (size_t i = 0, end = *count; i < end; ++i) {
    if constexpr (Kind < MaxLocation) {
      to[i] = Element::narrow(combine<Kind>(Element::widen(from[i]), Element::widen(to[i])));
    } else {
      const auto other = Element::widen(from[2 * i]), best = Element::widen(to[2 * i]);
      const bool isBetter = Kind == MaxLocation ? other > best : other < best;
      const bool isEarlier = Element::widen(from[2 * i + 1]) < Element::widen(to[2 * i + 1]);
      if (isBetter || (other == best && isEarlier))
        std::copy_n(from + 2 * i, 2, to + 2 * i);
    }
  }
}

template <typename Element>
Library::Combine combinerOf(abi::Reduction reduction) {
  constexpr auto kAll = []<size_t... Kind>(std::index_sequence<Kind...>) {
    return std::array{&combineAll<Element, static_cast<abi::Reduction>(Kind)>...};
  }(std::make_index_sequence<static_cast<size_t>(MinLocation) + 1>());
  return kAll.at(static_cast<size_t>(reduction));
}

Library::Combine combinerOf(rt_element_type type, abi::Reduction reduction) {
  switch (type) {
  case RT_BOOL:
    return combinerOf<Boolean>(reduction);
  case RT_I8:
    return combinerOf<Plain<int8_t>>(reduction);
  case RT_I16:
    return combinerOf<Plain<int16_t>>(reduction);
  case RT_I32:
    return combinerOf<Plain<int32_t>>(reduction);
  case RT_I64:
  case RT_INDEX:
    return combinerOf<Plain<int64_t>>(reduction);
  case RT_U8:
    return combinerOf<Plain<uint8_t>>(reduction);
  case RT_U16:
    return combinerOf<Plain<uint16_t>>(reduction);
  case RT_U32:
    return combinerOf<Plain<uint32_t>>(reduction);
  case RT_U64:
    return combinerOf<Plain<uint64_t>>(reduction);
  case RT_F16:
    return combinerOf<Half>(reduction);
  case RT_BF16:
    return combinerOf<Bfloat>(reduction);
  case RT_F32:
    return combinerOf<Plain<float>>(reduction);
  case RT_F64:
    return combinerOf<Plain<double>>(reduction);
  default:
    throw Error(RT_ERROR_ARTIFACT, "the module asks for a reduction that its elements do not have");
  }
}

std::optional<Handle> wideTypeOf(const Library &mpi, rt_element_type type) {
  switch (type) {
  case RT_I32:
  case RT_U32:
    return mpi.constant(0x4c000439, "ompi_mpi_int32_t");
  case RT_I64:
  case RT_U64:
  case RT_INDEX:
    return mpi.constant(0x4c00083a, "ompi_mpi_int64_t");
  case RT_F32:
    return mpi.constant(0x4c00040a, "ompi_mpi_float");
  case RT_F64:
    return mpi.constant(0x4c00080b, "ompi_mpi_double");
  case RT_COMPLEX_F32:
    return mpi.constant(0x4c000840, "ompi_mpi_c_float_complex");
  case RT_COMPLEX_F64:
    return mpi.constant(0x4c001041, "ompi_mpi_c_double_complex");
  default:
    return std::nullopt;
  }
}

/// A datatype and an operation on it.
class Operation {
public:
  Operation(const Library &mpi, rt_element_type element, abi::Reduction reduction)
      : width(elementSize(element) * (reduction >= MaxLocation ? 2 : 1)), mpi_(mpi) {
    if (auto wide = reduction <= Product ? wideTypeOf(mpi, element) : std::nullopt) {
      type = *wide;
      op = reduction == Sum ? mpi.constant(0x58000003, "ompi_mpi_op_sum")
                            : mpi.constant(0x58000004, "ompi_mpi_op_prod");
      return;
    }
    mpi.opCreate(combinerOf(element, reduction), /*commutes=*/1, &op);
    mpi.typeContiguous(static_cast<int>(width), mpi.byte, &type);
    mpi.typeCommit(&type);
    isOurs_ = true;
  }
  Operation(const Operation &) = delete;
  Operation &operator=(const Operation &) = delete;
  ~Operation() {
    if (isOurs_) {
      mpi_.opFree.attempt(&op);
      mpi_.typeFree.attempt(&type);
    }
  }

  const uint64_t width;
  Handle type = 0;
  Handle op = 0;

private:
  const Library &mpi_;
  bool isOurs_ = false;
};

} // namespace

void allReduce(const Library &mpi, Handle communicator, const View &from, const View &to,
               rt_element_type type, abi::Reduction reduction) {
  const Operation operation(mpi, type, reduction);
  if (from.count != to.count)
    throw Error(RT_ERROR_CHECK, "cannot reduce " + std::to_string(from.count) +
                                    " elements into a buffer of " + std::to_string(to.count));
  if (from.bytes() % operation.width != 0)
    throw Error(RT_ERROR_CHECK, "MPI_MINLOC and MPI_MAXLOC take pairs of a value and its place, "
                                "but the number of elements is odd");
  const bool isInPlace = isSameView(from, to);
  const Packed result(to, isInPlace ? Packed::Copy::IfStrided : Packed::Copy::ToOverwrite);
  std::optional<Packed> source;
  if (!isInPlace)
    source.emplace(from, spansMeet(from, to) ? Packed::Copy::Always : Packed::Copy::IfStrided);

  constexpr uint64_t kPiece = uint64_t{1} << 30;
  for (uint64_t start = 0; start < result.bytes(); start += kPiece) {
    const auto count = static_cast<int>(std::min(kPiece, result.bytes() - start) / operation.width);
    mpi.allreduce(source ? source->data() + start : mpi.inPlace, result.data() + start, count,
                  operation.type, operation.op, communicator);
  }
  result.unpack();
}

} // namespace rt::mpi
