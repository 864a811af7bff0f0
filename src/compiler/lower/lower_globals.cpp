// Gives each defined memref.global its place: large constants go beside the code and never through
// LLVM, large splats are filled in by the first call, and the rest are bytes in the object.
//
//   %w = memref.get_global @weights  ==>  %w = <a descriptor of @rt.constants + 4096>

#include "artifact/abi.h"
#include "compiler/device/passes.h"
#include "compiler/lower/constant_bytes.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/records.h"
#include "compiler/lower/steps.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace rt::lower {
namespace {

/// Up to this size LLVM gets to see a constant, and may fold loads from it.
constexpr int64_t kMaxInlineBytes = 256;
/// Up to this size a splat is written out.
constexpr int64_t kMaxSplatBytes = 4096;
constexpr int64_t kMaxDeviceSplatBytes = int64_t{16} << 20;
/// Code reaches an object's data by 32-bit offsets.
constexpr int64_t kMaxObjectBytes = int64_t{3} << 29;

struct Place {
  LLVM::GlobalOp base;
  int64_t offset = 0;
};

class GlobalLowering {
public:
  explicit GlobalLowering(ModuleOp module) : module_(module), symbols_(module) {}

  LogicalResult run() {
    const LLVMTypeConverter converter(module_.getContext());
    DenseMap<StringRef, Place> places;
    for (auto global : llvm::to_vector(module_.getOps<memref::GlobalOp>())) {
      if (global.isExternal())
        continue;
      if (!global.getType().getLayout().isIdentity() || !converter.convertType(global.getType()))
        return global.emitError("a global cannot have the type ") << global.getType();
      symbols_.remove(global);
      const FailureOr<Place> found = place(global);
      if (failed(found))
        return failure();
      places[global.getName()] = *found;
      global.erase();
    }
    for (auto use : collect<memref::GetGlobalOp>(module_)) {
      auto [base, offset] = places.lookup(use.getName());
      if (!base)
        continue;
      Emitter emit(use);
      Value start = LLVM::AddressOfOp::create(emit, base);
      Value descriptor = MemRefDescriptor::fromStaticShape(
          emit, use.getLoc(), converter, use.getType(), emit.advance(start, emit.i64(offset)));
      replace(use, emit.convert(descriptor, use.getType()));
    }
    fillSplatsOnFirstCall();
    module_->setAttr(kConstantsAttr, ArrayAttr::get(module_.getContext(), packed_));
    return success();
  }

private:
  FailureOr<Place> place(memref::GlobalOp global) {
    std::optional<int64_t> bytes = storageSize(global.getType().getElementType());
    for (const int64_t size : global.getType().getShape())
      bytes = bytes ? llvm::checkedMul(*bytes, size) : bytes;
    auto value = dyn_cast<ElementsAttr>(global.getInitialValueAttr());
    if (bytes && value && failed(verifyConstant(value, global.getLoc())))
      return failure();

    auto splat = dyn_cast_if_present<SplatElementsAttr>(value);
    const bool filled = splat && bytes > kMaxSplatBytes;
    const uint64_t alignment = global.getAlignment().value_or(0);
    // The engine keeps the packed constants on a device, and would copy others for each launch.
    const bool packed = global->hasAttr(device::kOnDeviceAttr)
                            ? bytes && (!splat || bytes <= kMaxDeviceSplatBytes)
                            : !filled && bytes > kMaxInlineBytes;
    if (global.getConstant() && value && packed && alignment <= abi::kAlignment)
      return pack(value);
    if (!bytes || *bytes > kMaxObjectBytes - objectBytes_)
      return global.emitError("the global @")
             << userNameOf(global).getValue() << " of type " << global.getType()
             << " is too large: mutable and splat globals may take " << kMaxObjectBytes
             << " bytes in all";
    objectBytes_ += *bytes;

    LLVM::GlobalOp storage = value && !filled ? addByteArray(symbols_, global.getLoc(),
                                                             global.getName(), constantBytes(value))
                                              : addZeros(global.getName(), *bytes);
    storage.setConstant(global.getConstant() && value && !filled);
    storage.setAlignment(std::max<uint64_t>(alignment, abi::kAlignment));
    if (filled) {
      std::string element = constantBytes(splat.resizeSplat(splat.getType().clone({1})));
      if (element.find_first_not_of('\0') != std::string::npos)
        splats_.emplace_back(storage, std::move(element));
    }
    return Place{storage};
  }

  Place pack(ElementsAttr value) {
    auto [known, isNew] = packedOffsets_.try_emplace(value, packedBytes_);
    if (isNew) {
      packed_.push_back(value);
      packedBytes_ += packedSize(value);
    }
    LLVM::GlobalOp constants = declareEngineData(symbols_, abi::kConstantsSymbol);
    constants.setAlignment(abi::kAlignment);
    return {constants, known->second};
  }

  LLVM::GlobalOp addZeros(StringRef name, int64_t bytes) {
    LLVM::GlobalOp global = addByteArray(symbols_, module_.getLoc(), name, "");
    global.setGlobalType(
        LLVM::LLVMArrayType::get(IntegerType::get(module_.getContext(), 8), bytes));
    global.setValueAttr(LLVM::ZeroAttr::get(module_.getContext()));
    global.setConstant(false);
    return global;
  }

  /// One caller fills while the others wait, so that no write of theirs is undone.
  void fillSplatsOnFirstCall() {
    if (splats_.empty())
      return;
    enum State : int32_t { Untouched, Filling, Filled };
    LLVM::GlobalOp state = addZeros("rt.fill_state", sizeof(State));
    state.setAlignment(alignof(State));

    Emitter emit(module_.getLoc(), module_.getBody());
    auto fill = LLVM::LLVMFuncOp::create(
        emit, "rt.fill_globals",
        LLVM::LLVMFunctionType::get(emit.getType<LLVM::LLVMVoidType>(), {}));
    Block *start = fill.addEntryBlock(emit);
    Block *test = fill.addBlock();
    Block *claim = fill.addBlock();
    Block *work = fill.addBlock();
    Block *done = fill.addBlock();

    emit.setInsertionPointToEnd(start);
    Value flag = LLVM::AddressOfOp::create(emit, state);
    LLVM::BrOp::create(emit, test);

    emit.setInsertionPointToEnd(test);
    auto seen = LLVM::LoadOp::create(emit, emit.getI32Type(), flag, alignof(State));
    seen.setOrdering(LLVM::AtomicOrdering::acquire);
    LLVM::CondBrOp::create(emit, emit.compare(LLVM::ICmpPredicate::eq, seen, emit.i32(Filled)),
                           done, claim);

    emit.setInsertionPointToEnd(claim);
    Value before = LLVM::AtomicRMWOp::create(emit, LLVM::AtomicBinOp::max, flag, emit.i32(Filling),
                                             LLVM::AtomicOrdering::monotonic);
    LLVM::CondBrOp::create(emit, emit.compare(LLVM::ICmpPredicate::eq, before, emit.i32(Untouched)),
                           work, test);

    emit.setInsertionPointToEnd(work);
    for (auto &[storage, element] : splats_)
      emitFill(emit, storage, element);
    LLVM::StoreOp::create(emit, emit.i32(Filled), flag, alignof(State))
        .setOrdering(LLVM::AtomicOrdering::release);
    LLVM::BrOp::create(emit, done);

    emit.setInsertionPointToEnd(done);
    LLVM::ReturnOp::create(emit, ValueRange());

    for (auto entry : module_.getOps<LLVM::LLVMFuncOp>()) {
      if (!entry->hasAttr(kEntryAttr))
        continue;
      emit.setInsertionPointToStart(&entry.front());
      LLVM::CallOp::create(emit, fill, ValueRange());
    }
  }

  void emitFill(Emitter &emit, LLVM::GlobalOp storage, StringRef element) {
    Value target = LLVM::AddressOfOp::create(emit, storage);
    Value pattern =
        LLVM::AddressOfOp::create(emit, addByteArray(symbols_, emit.getLoc(), "rt.splat", element));
    Value zero = emit.i64(0);
    Value step = emit.i64(std::ssize(element));
    auto loop =
        scf::ForOp::create(emit, zero, emit.i64(storageSize(storage.getGlobalType())), step);
    Emitter body(loop.getBody()->getTerminator());
    LLVM::MemcpyOp::create(body, body.advance(target, loop.getInductionVar()), pattern, step,
                           false);
  }

  ModuleOp module_;
  SymbolTable symbols_;
  SmallVector<Attribute> packed_;
  DenseMap<Attribute, int64_t> packedOffsets_;
  int64_t packedBytes_ = 0;
  int64_t objectBytes_ = 0;
  SmallVector<std::pair<LLVM::GlobalOp, std::string>> splats_;
};

} // namespace

LogicalResult lowerGlobals(ModuleOp module) { return GlobalLowering(module).run(); }

} // namespace rt::lower
