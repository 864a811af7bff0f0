// Links objects with JITLink. Its steps are continuations, so each object is held before it is
// given memory and again before its symbols are looked up. All of them can then share one mapping,
// and refer to one another. No exception may pass through LLVM, so its callbacks only take notes.
#include "engine/loader/linker.h"

#include "artifact/abi.h"
#include "engine/loader/runtime_symbols.h"
#include "support/error.h"
#include "support/text.h"

#include "llvm/ExecutionEngine/JITLink/EHFrameSupport.h"
#include "llvm/ExecutionEngine/JITLink/ELF.h"
#include "llvm/ExecutionEngine/JITLink/JITLink.h"

#include <cerrno>
#include <cstring>
#include <sys/mman.h>
#include <system_error>

extern "C" {
[[gnu::visibility("default")]] void registerUnwindTable(void *) asm("__register_frame");
[[gnu::visibility("default")]] void deregisterUnwindTable(void *) asm("__deregister_frame");
}

namespace rt {

namespace jitlink = llvm::jitlink;
using llvm::orc::ExecutorAddr;
using llvm::orc::MemProt;
using llvm::BitmaskEnumDetail::operator&; // NOLINT(misc-unused-using-decls): MemProt's

class Linker final : jitlink::JITLinkMemoryManager {
public:
  Linker(const LinkInput &input, Image &image) : input_(input), image_(image) {}

  void run() {
    for (const std::string &object : input_.objects) {
      auto graph = jitlink::createLinkGraphFromELFObject({object, "module"}, names_);
      if (graph)
        jitlink::link_ELF(std::move(*graph), std::make_unique<Context>(*this));
      else
        note(graph.takeError());
    }
    if (problem_.empty())
      mapMemory();
    for (Placement &placement : placements_)
      resume(placement);
    for (Lookup &lookup : lookups_)
      lookup.resume->run(resolve(lookup.symbols));
    if (problem_.empty())
      seal();
    if (!problem_.empty())
      throw Error(code_, "the module cannot be loaded: " + problem_);
    for (const LoadedCode &code : loadedCode_)
      image_.debugSymbols_.emplace_back(code);
  }

private:
  struct Placement {
    jitlink::BasicLayout layout;
    OnAllocatedFunction resume;
  };

  struct Lookup {
    jitlink::JITLinkContext::LookupMap symbols;
    std::unique_ptr<jitlink::JITLinkAsyncLookupContinuation> resume;
  };

  /// The image owns the memory, so these have nothing to do.
  struct Allocation final : InFlightAlloc {
    void abandon(OnAbandonedFunction done) override { done(llvm::Error::success()); }
    void finalize(OnFinalizedFunction done) override { done(FinalizedAlloc(ExecutorAddr(1))); }
  };
  void deallocate(std::vector<FinalizedAlloc>, OnDeallocatedFunction done) override {
    done(llvm::Error::success());
  }

  struct Context final : jitlink::JITLinkContext {
    explicit Context(Linker &linker) : JITLinkContext(nullptr), linker(linker) {}
    JITLinkMemoryManager &getMemoryManager() override { return linker; }
    void notifyFailed(llvm::Error error) override { linker.note(std::move(error)); }
    void lookup(const LookupMap &symbols,
                std::unique_ptr<jitlink::JITLinkAsyncLookupContinuation> resume) override {
      linker.lookups_.push_back({symbols, std::move(resume)});
    }
    llvm::Error notifyResolved(jitlink::LinkGraph &graph) override {
      linker.recordSymbols(graph);
      linker.recordCode(graph);
      return llvm::Error::success();
    }
    void notifyFinalized(FinalizedAlloc allocation) override { allocation.release(); }

    Linker &linker;
  };

  void allocate(const jitlink::JITLinkDylib *, jitlink::LinkGraph &graph,
                OnAllocatedFunction resume) override {
    placements_.push_back({jitlink::BasicLayout(graph), std::move(resume)});
  }

  void note(llvm::Error error) {
    std::string text = llvm::toString(std::move(error));
    if (problem_.empty())
      problem_ = std::move(text);
  }

  /// Gives each segment that is, or is not, writable its offset from `end` on. Returns the new end.
  uint64_t layOut(bool writable, uint64_t end) {
    for (Placement &placement : placements_)
      for (auto &[group, segment] : placement.layout.segments())
        if (((group.getMemProt() & MemProt::Write) != MemProt::None) == writable) {
          alignment_ = std::max(alignment_, segment.Alignment.value());
          end = roundUp(end, segment.Alignment.value());
          segment.Addr = ExecutorAddr(end);
          end += segment.ContentSize + segment.ZeroFillSize;
        }
    return end;
  }

  /// The constants come last so that, however large, they put nothing out of the code's reach.
  /// Read-only data shares the code's pages, which keeps a small module to one of them.
  void mapMemory() {
    uint64_t code = roundUp(layOut(/*writable=*/true, 0), pageSize());
    uint64_t imports = roundUp(layOut(/*writable=*/false, code), sizeof(void *));
    uint64_t constants = roundUp(imports + input_.imports.size_bytes(), abi::kAlignment);
    uint64_t size = constants + input_.constants.view.size() + abi::kAlignment;
    image_.memory_ = Mapping::create(size + alignment_ - pageSize());
    if (!image_.memory_) {
      code_ = RT_ERROR_OUT_OF_MEMORY;
      problem_ = "there is no memory for its " + std::to_string(size) + " bytes";
      return;
    }
    base_ = image_.memory_.data();
    base_ += -reinterpret_cast<uintptr_t>(base_) % alignment_;
    image_.firstProtected_ = codeStart_ = base_ + code;
    codeEnd_ = base_ + roundUp(constants, pageSize());
    imports_ = base_ + imports;
    std::ranges::copy(input_.imports, reinterpret_cast<void **>(imports_));
    input_.constants.copyTo(base_ + constants);
    image_.constants_ = {base_ + constants, input_.constants.view.size()};
  }

  void resume(Placement &placement) {
    if (!base_)
      return placement.resume(llvm::createStringError(problem_));
    for (auto &[group, segment] : placement.layout.segments()) {
      segment.WorkingMem = base_ + segment.Addr.getValue();
      segment.Addr = ExecutorAddr::fromPtr(segment.WorkingMem);
    }
    if (llvm::Error error = placement.layout.apply())
      return placement.resume(std::move(error));
    placement.resume(std::make_unique<Allocation>());
  }

  void recordSymbols(jitlink::LinkGraph &graph) {
    for (jitlink::Symbol *symbol : graph.defined_symbols())
      if (symbol->hasName() && symbol->getScope() != jitlink::Scope::Local)
        image_.symbols_.emplace((*symbol->getName()).str(), symbol->getAddress().toPtr<void *>());
    if (jitlink::Section *section = jitlink::getEHFrameSection(graph))
      unwindTables_.push_back(jitlink::SectionRange(*section).getStart().toPtr<void *>());
  }

  void recordCode(jitlink::LinkGraph &graph) {
    LoadedCode code;
    for (jitlink::Symbol *symbol : graph.defined_symbols())
      if (symbol->hasName() && symbol->isCallable())
        code.functions.push_back(
            {(*symbol->getName()).str(), symbol->getAddress().getValue(), symbol->getSize()});
    if (jitlink::Section *section = jitlink::getEHFrameSection(graph)) {
      jitlink::SectionRange range(*section);
      code.unwindTable = {range.getStart().toPtr<const char *>(), range.getSize()};
    }
    if (!code.functions.empty())
      loadedCode_.push_back(std::move(code));
  }

  const void *addressOf(std::string_view name) const {
    if (name == abi::kConstantsSymbol)
      return image_.constants_.data();
    if (name == abi::kImportsSymbol)
      return imports_;
    if (name == abi::kCurrentFrameSymbol)
      return input_.currentFrame;
    void *defined = image_.find(name);
    return defined ? defined : findRuntimeSymbol(name);
  }

  llvm::Expected<jitlink::AsyncLookupResult>
  resolve(const jitlink::JITLinkContext::LookupMap &symbols) const {
    jitlink::AsyncLookupResult found;
    for (const auto &[name, flags] : symbols) {
      if (const void *address = addressOf(*name))
        found[name] = {ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
      else if (flags == jitlink::SymbolLookupFlags::RequiredSymbol)
        return llvm::createStringError("its code needs the symbol " + quote(*name) +
                                       ", which this version of libruntime does not supply");
    }
    return found;
  }

  void seal() {
    char *end = image_.memory_.data() + image_.memory_.size();
    if (mprotect(codeStart_, codeEnd_ - codeStart_, PROT_READ | PROT_EXEC) != 0 ||
        (end > codeEnd_ && mprotect(codeEnd_, end - codeEnd_, PROT_READ) != 0)) {
      code_ = errno == ENOMEM ? RT_ERROR_OUT_OF_MEMORY : RT_ERROR_UNAVAILABLE;
      problem_ = "its code cannot be made executable: " + std::generic_category().message(errno);
      return;
    }
    __builtin___clear_cache(codeStart_, codeEnd_);
    if (input_.unwindable)
      image_.unwindTables_ = std::move(unwindTables_);
    std::ranges::for_each(image_.unwindTables_, registerUnwindTable);
  }

  /// First, because the members below hold names that point into it.
  std::shared_ptr<llvm::orc::SymbolStringPool> names_ =
      std::make_shared<llvm::orc::SymbolStringPool>();
  const LinkInput &input_;
  Image &image_;
  std::vector<Placement> placements_;
  std::vector<Lookup> lookups_;
  std::vector<LoadedCode> loadedCode_;
  std::vector<void *> unwindTables_;
  uint64_t alignment_ = pageSize();
  char *base_ = nullptr;
  char *codeStart_ = nullptr;
  char *codeEnd_ = nullptr;
  char *imports_ = nullptr;
  rt_code code_ = RT_ERROR_ARTIFACT;
  std::string problem_;
};

Image::Image(const LinkInput &input) { Linker(input, *this).run(); }

Image::~Image() { std::ranges::for_each(unwindTables_, deregisterUnwindTable); }

void *Image::find(std::string_view symbol) const {
  auto found = symbols_.find(symbol);
  return found == symbols_.end() ? nullptr : found->second;
}

} // namespace rt
