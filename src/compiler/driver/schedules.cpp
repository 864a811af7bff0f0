#include "compiler/driver/schedules.h"

#include "compiler/driver/parse.h"
#include "compiler/driver/reproducer.h"
#include "compiler/driver/session.h"
#include "compiler/settings.h"

#include "mlir/Dialect/Transform/IR/TransformOps.h"
#include "mlir/Dialect/Transform/IR/TransformTypes.h"
#include "mlir/Dialect/Transform/IR/Utils.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using transform::NamedSequenceOp;

namespace rt {
namespace {

bool hasDeclarations(ModuleOp module) {
  return llvm::any_of(module.getOps<NamedSequenceOp>(),
                      [](NamedSequenceOp sequence) { return sequence.isExternal(); });
}

/// Merges `library` into `module`, whose own definitions win: most files have the same entry point.
LogicalResult link(ModuleOp module, ModuleOp library) {
  OwningOpRef<ModuleOp> copy = library.clone();
  for (auto sequence : llvm::make_early_inc_range(copy->getOps<NamedSequenceOp>())) {
    auto existing = module.lookupSymbol<NamedSequenceOp>(sequence.getSymName());
    if (existing && !existing.isExternal() && sequence.isPublic())
      sequence.erase();
  }
  return transform::detail::mergeSymbolsInto(module, std::move(copy));
}

LogicalResult resolveDeclarations(Session &session, const Schedule &owner, ModuleOp module) {
  SmallVector<ModuleOp> libraries;
  for (Schedule *other : session.schedules.all())
    if (other != &owner)
      other->module->walk([&](ModuleOp library) {
        if (!library.getOps<NamedSequenceOp>().empty())
          libraries.push_back(library);
      });
  for (ModuleOp library : libraries)
    if (hasDeclarations(module) && failed(link(module, library)))
      return failure();
  return success();
}

Operation *findEntryPointIn(ModuleOp module, StringRef name) {
  Operation *named = nullptr;
  Operation *unnamed = nullptr;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<ModuleOp>(op))
      return WalkResult::advance();
    auto sequence = dyn_cast<NamedSequenceOp>(op);
    if (!named && sequence && sequence.getSymName() == name && !sequence.isExternal())
      named = op;
    if (!unnamed && op->hasTrait<transform::PossibleTopLevelTransformOpTrait>())
      unnamed = op;
    return WalkResult::skip();
  });
  return named || name != kDefaultEntryPoint ? named : unnamed;
}

RaggedArray<transform::MappedValue> bindArguments(Operation *entry, Operation *payload,
                                                  ArrayRef<std::string> given) {
  SmallVector<StringRef> bindings(given);
  if (given.empty())
    for (BlockArgument argument : llvm::drop_begin(entry->getRegion(0).getArguments()))
      if (auto type = dyn_cast<transform::OperationType>(argument.getType()))
        bindings.push_back(type.getOperationName());

  RaggedArray<transform::MappedValue> arguments;
  for (StringRef binding : bindings) {
    SmallVector<transform::MappedValue> values;
    if (int64_t number = 0; binding.consume_front("#") && !binding.getAsInteger(10, number))
      values.push_back(transform::Param(Builder(entry).getI64IntegerAttr(number)));
    payload->walk([&](Operation *op) {
      if (op->getName().getStringRef() == binding)
        values.push_back(op);
    });
    if (values.empty())
      emitWarning(entry->getLoc()) << "the argument bound to '" << binding << "' matched nothing";
    arguments.push_back(values);
  }
  return arguments;
}

} // namespace

Operation *Schedule::findEntryPoint(StringRef entryPoint) const {
  return module ? findEntryPointIn(*module, entryPoint) : nullptr;
}

std::vector<Schedule *> Schedules::all() {
  std::vector<Schedule *> schedules{&option, &embedded};
  for (Schedule &schedule : llvm::reverse(preloaded))
    schedules.push_back(&schedule);
  llvm::erase_if(schedules, [](Schedule *schedule) { return !schedule->module; });
  return schedules;
}

FailureOr<Schedule> readSchedule(Session &session, StringRef path) {
  session.cacheable = false;
  llvm::sys::fs::file_status status;
  std::error_code error = llvm::sys::fs::status(path, status);
  if (!error && !llvm::sys::fs::is_regular_file(status))
    return session.fail("the schedule '" + path + "' is not a regular file", RT_ERROR_IO);
  if (!error && failed(checkSourceSize(session, path, status.getSize())))
    return failure();
  auto buffer = llvm::MemoryBuffer::getFileAsStream(path);
  if (!buffer)
    return session.fail("cannot read the schedule '" + path + "': " + buffer.getError().message(),
                        error ? RT_ERROR_NOT_FOUND : RT_ERROR_IO);

  FailureOr<ParsedFile> file = parseFile(session, path, session.keep((*buffer)->getBuffer().str()));
  if (failed(file))
    return failure();
  if (!file->schedule)
    return session.fail("the schedule '" + path + "' holds no transform ops");
  return Schedule{path.str(), std::move(file->schedule)};
}

LogicalResult applySchedule(Session &session, Schedule &schedule, StringRef entryPoint,
                            Operation *payload, ArrayRef<std::string> bindings) {
  schedule.wasApplied = true;
  OwningOpRef<ModuleOp> linked = schedule.module->clone();
  Operation *entry = findEntryPointIn(*linked, entryPoint);
  if (!entry)
    return session.fail(schedule.name + ": the schedule has no transform.named_sequence @" +
                        entryPoint);
  if (entry->getRegion(0).getNumArguments() == 0)
    return emitError(entry->getLoc(), "the entry point needs an argument for the payload");
  if (failed(resolveDeclarations(session, schedule, entry->getParentOfType<ModuleOp>())))
    return failure();

  Settings settings = Settings::of(payload);
  settings.scheduled = true;
  settings.attachTo(session.module);
  writePassReproducer(session, ("transform-interpreter{entry-point=" + entryPoint + "}").str(),
                      *linked);

  auto transform = cast<transform::TransformOpInterface>(entry);
  auto options = transform::TransformOptions().enableEnforceSingleToplevelTransformOp(false);
  return transform::applyTransforms(payload, transform, bindArguments(entry, payload, bindings),
                                    options,
                                    /*enforceToplevelTransformOp=*/false);
}

} // namespace rt
