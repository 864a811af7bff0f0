#include "compiler/driver/versions/newer_attributes.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/IntegerSet.h"

#include <array>

using namespace mlir;

namespace rt {
namespace {

enum AttributeCode : uint8_t { kAffineMap = 23, kIntegerSet, kStridedLayout };
enum MapForm : uint8_t { kIdentity, kPermutation, kProjection, kGeneral };
enum ExpressionCode : uint8_t { kDimension, kSymbol, kConstant, kFirstOperator };
constexpr std::array kOperators{AffineExprKind::Add, AffineExprKind::Mul, AffineExprKind::Mod,
                                AffineExprKind::FloorDiv, AffineExprKind::CeilDiv};

constexpr uint64_t kFirstFloatCode = 21;
constexpr std::array<StringLiteral, 12> kFloatTypes{
    "tf32",          "f8E5M2", "f8E4M3",   "f8E4M3FN", "f8E5M2FNUZ", "f8E4M3FNUZ",
    "f8E4M3B11FNUZ", "f8E3M4", "f4E2M1FN", "f6E2M3FN", "f6E3M2FN",   "f8E8M0FNU"};

/// After a failure every read gives zero, so only `read` has to look.
class AttributeReader {
public:
  explicit AttributeReader(DialectBytecodeReader &reader)
      : reader_(reader), context_(reader.getContext()) {}

  /// Leaves `attribute` null for a kind that MLIR reads itself.
  LogicalResult read(Attribute &attribute) {
    switch (number()) {
    case kAffineMap:
      attribute = AffineMapAttr::get(affineMap());
      break;
    case kIntegerSet:
      attribute = integerSet();
      break;
    case kStridedLayout:
      attribute = stridedLayout();
      break;
    default:
      break;
    }
    return failure(failed_);
  }

private:
  uint64_t number() {
    uint64_t value = 0;
    failed_ = failed_ || failed(reader_.readVarInt(value));
    return failed_ ? 0 : value;
  }

  int64_t signedNumber() {
    int64_t value = 0;
    failed_ = failed_ || failed(reader_.readSignedVarInt(value));
    return failed_ ? 0 : value;
  }

  bool boolean() {
    bool value = false;
    failed_ = failed_ || failed(reader_.readBool(value));
    return value;
  }

  /// A number that must be less than `limit`.
  unsigned below(uint64_t value, uint64_t limit) {
    if (value < limit)
      return value;
    failed_ = failed_ || failed(reader_.emitError("damaged affine map or set"));
    return 0;
  }

  template <typename Read>
  auto repeat(uint64_t count, Read readOne) {
    SmallVector<decltype(readOne())> items;
    while (items.size() < count && !failed_)
      items.push_back(readOne());
    return items;
  }

  AffineExpr dimension() { return getAffineDimExpr(below(number(), dimensions_), context_); }

  AffineExpr expression() {
    switch (unsigned code = below(number(), kFirstOperator + kOperators.size())) {
    case kDimension:
      return dimension();
    case kSymbol:
      return getAffineSymbolExpr(below(number(), symbols_), context_);
    case kConstant:
      return getAffineConstantExpr(signedNumber(), context_);
    default:
      AffineExpr left = expression();
      return getAffineBinaryOpExpr(kOperators[code - kFirstOperator], left, expression());
    }
  }

  AffineMap affineMap() {
    uint64_t header = number();
    uint64_t form = header & 3;
    dimensions_ = below(header >> 2, kMaxInputs);
    if (form == kIdentity)
      return AffineMap::getMultiDimIdentityMap(dimensions_, context_);
    if (form == kGeneral)
      symbols_ = below(number(), kMaxInputs);
    auto results = repeat(form == kPermutation ? dimensions_ : number(),
                          [&] { return form == kGeneral ? expression() : dimension(); });
    return AffineMap::get(dimensions_, symbols_, results, context_);
  }

  Attribute integerSet() {
    dimensions_ = below(number(), kMaxInputs);
    symbols_ = below(number(), kMaxInputs);
    auto constraints = repeat(number(), [&] { return expression(); });
    auto isEquality = repeat(constraints.size(), [&] { return boolean(); });
    if (failed_ || constraints.empty())
      return nullptr;
    return IntegerSetAttr::get(IntegerSet::get(dimensions_, symbols_, constraints, isEquality));
  }

  Attribute stridedLayout() {
    int64_t offset = signedNumber();
    return StridedLayoutAttr::get(context_, offset,
                                  repeat(number(), [&] { return signedNumber(); }));
  }

  static constexpr uint64_t kMaxInputs = 1 << 16;

  DialectBytecodeReader &reader_;
  MLIRContext *context_;
  unsigned dimensions_ = 0;
  unsigned symbols_ = 0;
  bool failed_ = false;
};

} // namespace

void addNewerAttributeReaders(BytecodeReaderConfig &config) {
  config.attachAttributeCallback(
      [](DialectBytecodeReader &reader, StringRef dialect, Attribute &attribute) {
        return dialect == "builtin" ? AttributeReader(reader).read(attribute) : success();
      });
  config.attachTypeCallback([](DialectBytecodeReader &reader, StringRef dialect, Type &type) {
    uint64_t code = 0;
    if (dialect == "builtin" && failed(reader.readVarInt(code)))
      return failure();
    if (code >= kFirstFloatCode && code - kFirstFloatCode < kFloatTypes.size())
      type = parseType(kFloatTypes[code - kFirstFloatCode], reader.getContext());
    return success();
  });
}

} // namespace rt
