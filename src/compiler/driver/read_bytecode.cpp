#include "compiler/driver/read_bytecode.h"

#include "compiler/driver/session.h"
#include "compiler/driver/versions/newer_attributes.h"
#include "compiler/driver/versions/other_properties.h"
#include "support/pages.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace rt {
namespace {

/// After the magic number and the format's version comes a producer such as "MLIR20.1.8".
unsigned producerVersion(StringRef bytecode) {
  constexpr size_t kProducerOffset = 5;
  StringRef producer = bytecode.substr(kProducerOffset);
  unsigned version = 0;
  if (!producer.consume_front("MLIR") || producer.consumeInteger(10, version))
    return LLVM_VERSION_MAJOR;
  return version;
}

/// Without recursion, which is what the limit is there to bound.
bool nestsBeyond(Block &top, int64_t limit) {
  SmallVector<std::pair<Block *, int64_t>> pending{{&top, 0}};
  while (!pending.empty()) {
    auto [block, depth] = pending.pop_back_val();
    for (Operation &op : *block)
      for (Region &region : op.getRegions())
        for (Block &nested : region) {
          if (depth >= limit)
            return true;
          pending.emplace_back(&nested, depth + 1);
        }
  }
  return false;
}

/// The reader wants its sections aligned in memory, as a request's source already is.
std::unique_ptr<llvm::MemoryBuffer> alignedBuffer(StringRef contents, StringRef name) {
  const llvm::Align page(4096);
  if (llvm::isAddrAligned(page, contents.data()))
    return llvm::MemoryBuffer::getMemBuffer(contents, name, /*RequiresNullTerminator=*/false);
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(contents.size(), name, page);
  if (copy)
    llvm::copy(contents, copy->getBufferStart());
  return copy;
}

/// Resources stay where they lie. The context has its own copy of all else, dense weights included.
void releaseAllButResources(MLIRContext *context, StringRef contents) {
  SmallVector<std::pair<const char *, const char *>> kept{{contents.end(), contents.end()}};
  DenseResourceElementsHandle::getManagerInterface(context).getBlobManager().getBlobMap(
      [&](const auto &entries) {
        for (const auto &entry : entries)
          if (const AsmResourceBlob *blob = entry.second.getBlob())
            if (ArrayRef<char> data = blob->getData();
                data.begin() >= contents.begin() && data.end() <= contents.end())
              kept.emplace_back(data.begin(), data.end());
      });
  llvm::sort(kept);
  const char *from = contents.begin();
  for (auto [begin, end] : kept) {
    if (from < begin)
      releasePages({from, begin});
    from = std::max(from, end);
  }
}

} // namespace

LogicalResult readBytecode(Session &session, StringRef name, StringRef contents, Block &block) {
  std::unique_ptr<llvm::MemoryBuffer> buffer = alignedBuffer(contents, name);
  if (!buffer)
    return session.fail("out of memory while reading " + name, RT_ERROR_OUT_OF_MEMORY);
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(buffer), llvm::SMLoc());

  unsigned version = producerVersion(contents);
  ParserConfig config(session.context(), /*verifyAfterParse=*/false);
  if (version > LLVM_VERSION_MAJOR)
    addNewerAttributeReaders(config.getBytecodeReaderConfig());
  OtherProperties properties(*session.context(), version);
  if (failed(readBytecodeFile(sources, &block, config))) {
    if (version == LLVM_VERSION_MAJOR)
      return failure();
    return session.fail("note: this is bytecode of MLIR " + Twine(version) +
                        ", and the compiler is MLIR " LLVM_VERSION_STRING
                        "; text carries over between versions better, so save the module as text");
  }

  if (contents.data() == session.request().source.data())
    releaseAllButResources(session.context(), contents);

  int64_t limit = session.options().maxNesting;
  if (nestsBeyond(block, limit))
    return session.fail(name + ": error: nested deeper than max_nesting (" + Twine(limit) + ")",
                        RT_ERROR_LIMIT);
  return success();
}

} // namespace rt
