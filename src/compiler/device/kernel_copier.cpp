#include "compiler/device/kernel_copier.h"

#include "compiler/device/arguments.h"
#include "compiler/device/buffers.h"
#include "compiler/emulate/device_functions.h"
#include "compiler/lower/symbols.h"
#include "compiler/stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/Utils/GPUUtils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using rt::lower::collect;
using rt::lower::Emitter;
using rt::lower::replace;

namespace rt::device {
namespace {

/// Enough for any vector that is viewed in workgroup memory.
constexpr int64_t kSharedAlignment = 16;

template <typename LaunchT>
LaunchSite siteOf(LaunchT launch, ValueRange arguments) {
  return {launch,
          {launch.getGridSizeX(), launch.getGridSizeY(), launch.getGridSizeZ(),
           launch.getBlockSizeX(), launch.getBlockSizeY(), launch.getBlockSizeZ()},
          arguments,
          launch.getDynamicSharedMemorySize(),
          launch.hasClusterSize()};
}

bool existsOnlyInKernels(Value value) {
  return isInWorkgroupMemory(value.getType()) || isInPrivateMemory(value.getType());
}

/// rt-gpu's flat views have no true size, so the buffers behind them are passed instead.
bool isBetterMadeInside(Value value) {
  Operation *op = value.getDefiningOp();
  return op && op->getNumRegions() == 0 &&
         (op->hasTrait<OpTrait::ConstantLike>() ||
          (isa<memref::ReinterpretCastOp>(op) && op->hasAttr(kUncheckedAttr)) ||
          (existsOnlyInKernels(value) && isa<memref::MemRefDialect>(op->getDialect())));
}

/// The host's globals reach a kernel as any other buffer does.
void hoistGlobals(gpu::LaunchOp launch) {
  DenseMap<StringRef, Value> hoisted;
  for (auto use : collect<memref::GetGlobalOp>(launch)) {
    if (existsOnlyInKernels(use))
      continue;
    if (auto [first, isNew] = hoisted.try_emplace(use.getName(), use); isNew)
      use->moveBefore(launch);
    else
      replace(use, first->second);
  }
}

/// Null unless all three are constants from 1 to `most`.
DenseI32ArrayAttr knownSizes(ArrayRef<Value> sizes, int64_t most) {
  SmallVector<int32_t> known;
  for (Value size : sizes) {
    const int64_t value = getConstantIntValue(size).value_or(0);
    if (value < 1 || value > most)
      return nullptr;
    known.push_back(static_cast<int32_t>(value));
  }
  return DenseI32ArrayAttr::get(sizes.front().getContext(), known);
}

template <typename QueryT>
void foldSizeQueries(gpu::GPUFuncOp kernel, DenseI32ArrayAttr known) {
  if (!known || known.size() != 3)
    return;
  for (auto query : collect<QueryT>(kernel)) {
    Emitter emit(query);
    Value size =
        arith::ConstantIndexOp::create(emit, known[llvm::to_underlying(query.getDimension())]);
    replace(query, size);
  }
}

void specialize(gpu::GPUFuncOp kernel, ArrayRef<Value> shape) {
  if (!kernel.getKnownGridSizeAttr())
    kernel.setKnownGridSizeAttr(knownSizes(shape.take_front(3), INT32_MAX));
  if (!kernel.getKnownBlockSizeAttr())
    kernel.setKnownBlockSizeAttr(knownSizes(shape.take_back(3), kMaxWorkgroupThreads));
  foldSizeQueries<gpu::GridDimOp>(kernel, kernel.getKnownGridSizeAttr());
  foldSizeQueries<gpu::BlockDimOp>(kernel, kernel.getKnownBlockSizeAttr());
}

Value addWorkgroupBuffer(gpu::GPUFuncOp kernel, MemRefType type) {
  Builder builder(kernel);
  MemRefType named = MemRefType::Builder(type).setMemorySpace(
      builder.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup));
  Value buffer = kernel.addWorkgroupAttribution(named, kernel.getLoc());
  kernel.setWorkgroupAttributionAttr(kernel.getNumWorkgroupAttributions() - 1,
                                     LLVM::LLVMDialect::getAlignAttrName(),
                                     builder.getI64IntegerAttr(kSharedAlignment));
  Emitter emit(&kernel.front().front());
  return named == type ? buffer : memref::MemorySpaceCastOp::create(emit, type, buffer);
}

std::optional<Obstacle> placeDynamicSharedMemory(gpu::GPUFuncOp kernel, Value size) {
  const std::optional<int64_t> bytes = size ? getConstantIntValue(size) : 0;
  Value buffer;
  for (auto use : collect<gpu::DynamicSharedMemoryOp>(kernel)) {
    if (!bytes || *bytes <= 0)
      return Obstacle::at(use, "its size is not a positive constant");
    if (!buffer)
      buffer = addWorkgroupBuffer(kernel, use.getType().clone({*bytes}));
    Emitter emit(use);
    replace(use, memref::CastOp::create(emit, use.getType(), buffer).getResult());
  }
  return std::nullopt;
}

/// As a global, workgroup memory was seen to be shared among workgroups under SPIR-V on PoCL.
void placeWorkgroupGlobals(gpu::GPUFuncOp kernel) {
  DenseMap<StringRef, Value> buffers;
  for (auto use : collect<memref::GetGlobalOp>(kernel)) {
    if (!isInWorkgroupMemory(use.getType()))
      continue;
    Value &buffer = buffers[use.getName()];
    if (!buffer)
      buffer = addWorkgroupBuffer(kernel, use.getType());
    replace(use, buffer);
  }
}

/// Whether the buffer's uses end with the iteration that made it, so that one place serves all.
bool staysInItsIteration(Value buffer) {
  return llvm::all_of(buffer.getUsers(), [](Operation *user) {
    return !user->hasTrait<OpTrait::IsTerminator>() &&
           llvm::all_of(user->getResults(), [](Value result) {
             return !isa<BaseMemRefType>(result.getType()) || staysInItsIteration(result);
           });
  });
}

std::optional<Obstacle> placeAllocations(gpu::GPUFuncOp kernel) {
  for (Operation *op : collect<Operation *>(kernel)) {
    if (isa<memref::ReallocOp>(op))
      return Obstacle::at(op, "a kernel has no heap");
    if (isa<memref::DeallocOp>(op)) {
      op->erase();
      continue;
    }
    if (!isa<memref::AllocOp, memref::AllocaOp>(op))
      continue;
    Value buffer = op->getResult(0);
    auto type = cast<MemRefType>(buffer.getType());
    if (op->getNumOperands() != 0 || !type.getLayout().isIdentity())
      return Obstacle::at(op, "a kernel's buffers need a static shape and no layout");
    if (op->getBlock() != &kernel.front() && !staysInItsIteration(buffer))
      return Obstacle::at(op, "the buffer outlives the block that allocates it");
    auto start = OpBuilder::atBlockBegin(&kernel.front());
    replace(op, isInWorkgroupMemory(type)
                    ? addWorkgroupBuffer(kernel, type)
                    : memref::AllocaOp::create(start, op->getLoc(), type,
                                               op->getAttrOfType<IntegerAttr>("alignment"))
                          .getResult());
  }
  return std::nullopt;
}

std::optional<Obstacle> obstacleInLaunch(const LaunchSite &site) {
  if (site.hasClusters)
    return Obstacle::at(site.op, "devices are not given clusters");
  for (Value argument : site.arguments)
    if (!canBePassed(argument.getType()))
      return Obstacle::at(site.op, "a value of type " + debugString(argument.getType()) +
                                       " cannot be passed to a device");
  return std::nullopt;
}

} // namespace

Obstacle Obstacle::at(Operation *op, const Twine &why) {
  return {op->getLoc(), ("'" + op->getName().getStringRef() + "': " + why).str()};
}

KernelCopy KernelCopier::copy(gpu::LaunchOp launch) {
  std::optional<Obstacle> obstacle = inlineCalls(launch.getBody(), host_);
  sinkInto(launch, isBetterMadeInside);
  hoistGlobals(launch);
  SmallVector<Value> arguments;
  gpu::GPUFuncOp kernel = outlineKernelFunc(launch, "kernel", arguments);
  // Upstream notes sizes that no launch can have, too.
  kernel.removeKnownGridSizeAttr();
  kernel.removeKnownBlockSizeAttr();
  auto function = launch->getParentOfType<FunctionOpInterface>();
  for (StringRef mark : {kKernelAttr, kUncheckedAttr})
    if (function->hasAttr(mark))
      kernel->setAttr(mark, UnitAttr::get(launch.getContext()));

  KernelCopy copy{siteOf(launch, arguments), kernel, obstacle};
  StringRef name = function.getName();
  name.consume_front("rt.");
  adopt(copy, host_, name);
  return copy;
}

KernelCopy KernelCopier::copy(gpu::LaunchFuncOp launch) {
  KernelCopy copy{siteOf(launch, launch.getKernelOperands()), nullptr, std::nullopt};
  auto original = origins_.lookupSymbolIn<gpu::GPUFuncOp>(host_, launch.getKernel());
  if (!original) {
    copy.obstacle = Obstacle::at(launch, "its kernel is not a gpu.func");
    return copy;
  }
  copy.kernel = original.clone();
  copy.obstacle = inlineCalls(copy.kernel.getBody(), original->getParentOp());
  adopt(copy, original->getParentOp(), original.getName());
  return copy;
}

void KernelCopier::adopt(KernelCopy &copy, Operation *origin, StringRef name) {
  constexpr size_t kMaxNameLength = 48;
  std::string identifier = ("k" + Twine(count_++) + "_" + name.take_front(kMaxNameLength)).str();
  std::ranges::replace_if(identifier, std::not_fn(llvm::isAlnum), '_');
  gpu::GPUFuncOp kernel = copy.kernel;
  kernel.setName(identifier);
  kernel.setPublic();
  kernel.removeArgAttrsAttr();
  symbols_.insert(kernel);
  specialize(kernel, copy.site.shape);
  placeWorkgroupGlobals(kernel);

  if (!copy.obstacle)
    copy.obstacle = obstacleInLaunch(copy.site);
  if (!copy.obstacle)
    copy.obstacle = placeDynamicSharedMemory(kernel, copy.site.sharedBytes);
  if (!copy.obstacle)
    copy.obstacle = placeAllocations(kernel);
  if (!copy.obstacle)
    copy.obstacle = copySymbols(kernel, origin);
}

std::optional<Obstacle> KernelCopier::inlineCalls(Region &body, Operation *origin) {
  SmallVector<func::CallOp> calls;
  body.walk([&](func::CallOp call) { calls.push_back(call); });
  for (func::CallOp call : calls) {
    auto callee = origins_.lookupSymbolIn<func::FuncOp>(origin, call.getCalleeAttr());
    if (!callee || callee.isExternal())
      continue;
    if (llvm::is_contained(beingInlined_, callee))
      return Obstacle::at(call, "a kernel cannot recurse");
    OwningOpRef<func::FuncOp> flat = callee.clone();
    beingInlined_.push_back(callee);
    std::optional<Obstacle> obstacle = inlineCalls(flat->getBody(), origin);
    beingInlined_.pop_back();
    if (obstacle)
      return obstacle;
    Emitter emit(call);
    replace(call,
            emulate::inlineBody(emit, flat->getBody(), call.getOperands(), call.getResultTypes()));
  }
  return std::nullopt;
}

std::optional<Obstacle> KernelCopier::copySymbols(Operation *user, Operation *origin) {
  SmallVector<std::pair<Operation *, StringAttr>> references;
  lower::forEachReference(
      user, [&](Operation *op, StringAttr name) { references.emplace_back(op, name); });
  lower::Renaming renaming;
  for (auto [op, name] : references) {
    Operation *symbol = origins_.lookupSymbolIn(origin, name);
    if (isa<func::ConstantOp>(op))
      return Obstacle::at(op, "a kernel cannot take a function's address");
    if (origin == host_ && !isa<memref::GlobalOp>(symbol))
      return Obstacle::at(op, "@" + name.getValue() + " is the host's");
    // A declaration is known by its name alone.
    if (cast<SymbolOpInterface>(symbol).isDeclaration() && symbols_.lookup(name))
      continue;
    if (!copiedSymbols_.contains(symbol)) {
      Operation *copy = symbol->clone();
      copiedSymbols_[symbol] = symbols_.insert(copy);
      if (std::optional<Obstacle> obstacle = copySymbols(copy, origin))
        return obstacle;
    }
    renaming[name] = copiedSymbols_.lookup(symbol);
  }
  lower::renameUses(user, renaming);
  return std::nullopt;
}

} // namespace rt::device
