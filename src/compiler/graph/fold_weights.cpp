// The body runs on a row of doubles at a time, and each result is rounded to its own type. For
// these ops, a double is wide enough that rounding twice gives what rounding once would.
#include "compiler/graph/fold_weights.h"

#include "compiler/graph/constant_data.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>
#include <cmath>
#include <cstring>

using namespace mlir;

namespace rt::graph {
namespace {

/// Rows are cut this short so that a transposed input's lines stay in the cache from row to row.
constexpr int64_t kFoldedRowLength = 128;

enum class FloatKind { F64, F32, F16, BF16 };

std::optional<FloatKind> floatKindOf(Type type) {
  return TypeSwitch<Type, std::optional<FloatKind>>(type)
      .Case([](Float64Type) { return FloatKind::F64; })
      .Case([](Float32Type) { return FloatKind::F32; })
      .Case([](Float16Type) { return FloatKind::F16; })
      .Case([](BFloat16Type) { return FloatKind::BF16; })
      .Default([](Type) { return std::nullopt; });
}

/// A format of 16 bits: a sign, an exponent, and `Fraction` bits.
template <int Fraction>
struct NarrowFloat {
  static constexpr int kBias = (1 << (14 - Fraction)) - 1;
  static constexpr uint16_t kInfinity = 0x7FFF >> Fraction << Fraction;
  static constexpr int kShift = 52 - Fraction;
  /// Makes up for the difference in bias, once the fields are where a double has them.
  static constexpr double kFromField = std::bit_cast<double>(uint64_t{2046 - kBias} << 52);

  NarrowFloat() = default;
  explicit NarrowFloat(double value) {
    const auto wide = std::bit_cast<uint64_t>(value);
    const int exponent = std::max(static_cast<int>(wide >> 52 & 0x7FF) - 1023, 1 - kBias);
    uint64_t magnitude = kInfinity | (std::isnan(value) ? 1 << (Fraction - 1) : 0);
    if (exponent <= kBias) {
      // Adding this rounds to the format's last place, which then lies in the low bits.
      const auto anchor = static_cast<uint64_t>(exponent + kShift + 1023) << 52;
      magnitude = std::bit_cast<uint64_t>(std::fabs(value) + std::bit_cast<double>(anchor)) -
                  anchor + (static_cast<uint64_t>(exponent + kBias - 1) << Fraction);
    }
    bits = static_cast<uint16_t>((wide >> 48 & 0x8000) | magnitude);
  }

  explicit operator double() const {
    const uint64_t magnitude = bits & 0x7FFF;
    double value = std::bit_cast<double>(magnitude << kShift) * kFromField;
    if (magnitude >= kInfinity)
      value = magnitude == kInfinity ? HUGE_VAL : std::nan("");
    return bits & 0x8000 ? -value : value;
  }

  uint16_t bits = 0;
};

template <typename Visitor>
void withFloatType(FloatKind kind, Visitor visit) {
  switch (kind) {
  case FloatKind::F64:
    return visit(double());
  case FloatKind::F32:
    return visit(float());
  case FloatKind::F16:
    return visit(NarrowFloat<10>());
  case FloatKind::BF16:
    return visit(NarrowFloat<7>());
  }
}

using RowFunction = void (*)(const double *left, const double *right, double *result,
                             int64_t count);

template <auto Compute>
void onRow(const double *left, const double *right, double *result, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    result[i] = Compute(left[i], right[i]);
}

RowFunction rowFunctionOf(Operation *op) {
  constexpr RowFunction kSame = onRow<[](double x, double) { return x; }>;
  return TypeSwitch<Operation *, RowFunction>(op)
      .Case([](arith::AddFOp) { return onRow<[](double x, double y) { return x + y; }>; })
      .Case([](arith::SubFOp) { return onRow<[](double x, double y) { return x - y; }>; })
      .Case([](arith::MulFOp) { return onRow<[](double x, double y) { return x * y; }>; })
      .Case([](arith::DivFOp) { return onRow<[](double x, double y) { return x / y; }>; })
      .Case([](arith::NegFOp) { return onRow<[](double x, double) { return -x; }>; })
      .Case([](math::AbsFOp) { return onRow<[](double x, double) { return std::fabs(x); }>; })
      .Case([](math::SqrtOp) { return onRow<[](double x, double) { return std::sqrt(x); }>; })
      .Case([](math::RsqrtOp) { return onRow<[](double x, double) { return 1 / std::sqrt(x); }>; })
      .Case([&](arith::ExtFOp) { return kSame; })
      .Case([&](arith::TruncFOp cut) { return cut.getRoundingmode() ? nullptr : kSame; })
      .Default([](Operation *) { return nullptr; });
}

/// Calls `visit(first, position, count)` for each short run of a row: `first` is the flat index of
/// its first element, and `position` that element's indices.
template <typename Visitor>
void forEachShortRow(ArrayRef<int64_t> shape, Visitor visit) {
  // The rows of a band go together, so that the result too is written in a few places at a time.
  constexpr int64_t kBandRows = 32;
  const int64_t length = shape.back();
  const int64_t rows = computeProduct(shape) / length;
  const SmallVector<int64_t> strides = computeStrides(shape);
  SmallVector<int64_t> position(shape.size());
  for (int64_t band = 0; band < rows; band += kBandRows)
    for (int64_t column = 0; column < length; column += kFoldedRowLength)
      for (int64_t row = band; row < std::min(rows, band + kBandRows); ++row) {
        const int64_t first = row * length + column;
        for (size_t dimension = 0; dimension < shape.size(); ++dimension)
          position[dimension] = first / strides[dimension] % shape[dimension];
        visit(first, ArrayRef(position), std::min(kFoldedRowLength, length - column));
      }
}

/// Weights in bytecode need not be aligned.
template <typename T>
T loadElement(const char *data, int64_t index) {
  T element;
  std::memcpy(&element, data + index * sizeof(T), sizeof(T));
  return element;
}

template <typename T>
void moveElements(ArrayRef<int64_t> shape, const ConstantOperand &source, char *result) {
  const char *data = rawDataOf(source.value)->data();
  const int64_t step = source.strides.back();
  forEachShortRow(shape, [&](int64_t first, ArrayRef<int64_t> position, int64_t count) {
    const int64_t start = linearize(position, source.strides);
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(result + (first + i) * sizeof(T), data + (start + i * step) * sizeof(T),
                  sizeof(T));
  });
}

WeightFill planMove(ShapedType type, ArrayRef<int64_t> shape, const ConstantOperand &source) {
  auto move = moveElements<uint64_t>;
  switch (type.getElementTypeBitWidth()) {
  case 8:
    move = moveElements<uint8_t>;
    break;
  case 16:
    move = moveElements<uint16_t>;
    break;
  case 32:
    move = moveElements<uint32_t>;
    break;
  default:
    break;
  }
  return [move, shape = llvm::to_vector(shape), source](MutableArrayRef<char> result) {
    move(shape, source, result.data());
  };
}

/// Each value of the body has a row of its own.
class RowProgram {
public:
  static std::optional<RowProgram> of(Block &body, ArrayRef<ConstantOperand> operands) {
    RowProgram program;
    for (const ConstantOperand &operand : operands)
      if (!program.addOperand(operand))
        return std::nullopt;
    for (Operation &op : body.without_terminator())
      if (!program.addOp(op))
        return std::nullopt;
    Value yielded = body.getTerminator()->getOperand(0);
    std::optional<size_t> result = program.rowOf(yielded);
    if (!result)
      return std::nullopt;
    program.result_ = *result;
    return program;
  }

  void run(ArrayRef<int64_t> shape, char *result) {
    forEachShortRow(shape, [&](int64_t first, ArrayRef<int64_t> position, int64_t count) {
      for (const Load &load : loads_)
        loadRow(load, position, count);
      for (const Step &step : steps_)
        computeRow(step, count);
      withFloatType(kinds_[result_], [&]<typename T>(T) {
        const double *values = row(result_);
        for (int64_t i = 0; i < count; ++i) {
          const auto element = static_cast<T>(values[i]);
          std::memcpy(result + (first + i) * sizeof(T), &element, sizeof(T));
        }
      });
    });
  }

private:
  struct Load {
    size_t row;
    const char *data;
    SmallVector<int64_t> strides;
  };
  struct Step {
    RowFunction compute;
    size_t left, right, row;
  };

  double *row(size_t index) { return rows_.data() + index * kFoldedRowLength; }

  std::optional<size_t> addRow(Value value, FloatAttr uniform = {}) {
    std::optional<FloatKind> kind = floatKindOf(value.getType());
    if (!kind)
      return std::nullopt;
    rows_.resize(rows_.size() + kFoldedRowLength, uniform ? uniform.getValueAsDouble() : 0);
    kinds_.push_back(*kind);
    return numbers_[value] = kinds_.size() - 1;
  }

  std::optional<size_t> rowOf(Value value) {
    if (auto known = numbers_.find(value); known != numbers_.end())
      return known->second;
    FloatAttr constant;
    return matchPattern(value, m_Constant(&constant)) ? addRow(value, constant) : std::nullopt;
  }

  bool addOperand(const ConstantOperand &operand) {
    std::optional<size_t> index = addRow(operand.argument, dyn_cast<FloatAttr>(operand.value));
    if (index && !operand.isUniform)
      loads_.push_back({*index, rawDataOf(operand.value)->data(), operand.strides});
    return index.has_value();
  }

  bool addOp(Operation &op) {
    if (isa<arith::ConstantOp>(op))
      return true;
    RowFunction compute = rowFunctionOf(&op);
    if (!compute)
      return false;
    std::optional<size_t> left = rowOf(op.getOperands().front());
    std::optional<size_t> right = rowOf(op.getOperands().back());
    std::optional<size_t> index = addRow(op.getResult(0));
    if (!left || !right || !index)
      return false;
    steps_.push_back({compute, *left, *right, *index});
    return true;
  }

  void loadRow(const Load &load, ArrayRef<int64_t> position, int64_t count) {
    const int64_t start = linearize(position, load.strides);
    const int64_t step = load.strides.back();
    double *values = row(load.row);
    withFloatType(kinds_[load.row], [&]<typename T>(T) {
      for (int64_t i = 0; i < count; ++i)
        values[i] = static_cast<double>(loadElement<T>(load.data, start + i * step));
    });
  }

  void computeRow(const Step &step, int64_t count) {
    double *values = row(step.row);
    step.compute(row(step.left), row(step.right), values, count);
    withFloatType(kinds_[step.row], [&]<typename T>(T) {
      for (int64_t i = 0; i < count; ++i)
        values[i] = static_cast<double>(static_cast<T>(values[i]));
    });
  }

  DenseMap<Value, size_t> numbers_;
  std::vector<double> rows_;
  SmallVector<FloatKind> kinds_;
  SmallVector<Load> loads_;
  SmallVector<Step> steps_;
  size_t result_ = 0;
};

/// Joins the last two dimensions while every operand walks them as one, so that rows are long.
void mergeInnerDimensions(SmallVector<int64_t> &shape, MutableArrayRef<ConstantOperand> operands) {
  while (shape.size() > 1 && llvm::all_of(operands, [&](const ConstantOperand &operand) {
           return operand.strides.end()[-2] == operand.strides.back() * shape.back();
         })) {
    const int64_t inner = shape.pop_back_val();
    shape.back() *= inner;
    for (ConstantOperand &operand : operands)
      operand.strides.erase(operand.strides.end() - 2);
  }
}

} // namespace

WeightFill planWeightFolding(linalg::GenericOp op, ArrayRef<ConstantOperand> given) {
  auto type = cast<ShapedType>(op.getResult(0).getType());
  SmallVector<int64_t> shape(type.getShape());
  SmallVector<ConstantOperand> operands(given);
  mergeInnerDimensions(shape, operands);

  Block &body = *op.getBody();
  if (body.without_terminator().empty())
    for (const ConstantOperand &operand : operands)
      if (!operand.isUniform && operand.argument == body.getTerminator()->getOperand(0))
        return planMove(type, shape, operand);
  std::optional<RowProgram> program = RowProgram::of(body, operands);
  if (!program)
    return nullptr;
  return [program = std::move(*program), shape](MutableArrayRef<char> result) mutable {
    program.run(shape, result.data());
  };
}

} // namespace rt::graph
