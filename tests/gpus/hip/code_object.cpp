#include "code_object.h"

#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Object/ELF.h"

#include <cstring>

namespace rt::gfx942 {
namespace {

namespace ELF = llvm::ELF;
using ElfFile = llvm::object::ELF64LEFile;

template <typename T>
T checked(llvm::Expected<T> value) {
  if (!value)
    throw Fault(llvm::toString(value.takeError()));
  return std::move(*value);
}

/// HIP is given no size. A linker puts the section headers last.
ElfFile open(const void *bytes) {
  ELF::Elf64_Ehdr header;
  std::memcpy(&header, bytes, sizeof header);
  if (!header.checkMagic() || header.e_machine != ELF::EM_AMDGPU || header.e_type != ELF::ET_DYN)
    throw Fault("the image is not a linked AMD code object");
  if ((header.e_flags & ELF::EF_AMDGPU_MACH) != ELF::EF_AMDGPU_MACH_AMDGCN_GFX942)
    throw Fault("the image is not for gfx942");
  size_t size = header.e_shoff + size_t{header.e_shnum} * header.e_shentsize;
  return checked(ElfFile::create({static_cast<const char *>(bytes), size}));
}

std::string metadataOf(const ElfFile &file, const ElfFile::Elf_Shdr &section) {
  std::string metadata;
  llvm::Error error = llvm::Error::success();
  for (const auto &note : file.notes(section, error))
    if (note.getType() == ELF::NT_AMDGPU_METADATA)
      metadata = note.getDescAsStringRef(section.sh_addralign);
  if (error)
    throw Fault(llvm::toString(std::move(error)));
  return metadata;
}

Kernel kernelFrom(llvm::msgpack::MapDocNode &entry) {
  Kernel kernel;
  kernel.name = entry[".name"].getString();
  kernel.argumentBytes = entry[".kernarg_segment_size"].getUInt();
  kernel.maxThreads = entry[".max_flat_workgroup_size"].getUInt();
  for (auto &size : entry[".reqd_workgroup_size"].getArray(true))
    kernel.requiredSize.push_back(size.getUInt());
  for (auto &node : entry[".args"].getArray(true)) {
    auto &argument = node.getMap();
    kernel.arguments.push_back({argument[".value_kind"].getString().str(),
                                argument[".offset"].getUInt(), argument[".size"].getUInt()});
  }
  return kernel;
}

} // namespace

CodeObject::CodeObject(DeviceMemory &memory, const void *elf) {
  ElfFile file = open(elf);
  uint64_t size = 0;
  for (const auto &segment : checked(file.program_headers()))
    size = std::max<uint64_t>(size, segment.p_vaddr + segment.p_memsz);
  Block &image = image_.emplace(memory, size);
  std::memset(image.bytes, 0, size);
  for (const auto &segment : checked(file.program_headers()))
    if (segment.p_type == ELF::PT_LOAD)
      std::ranges::copy(checked(file.getSegmentContents(segment)), image.bytes + segment.p_vaddr);

  std::string metadata;
  std::map<std::string, uint64_t> symbols;
  for (const auto &section : checked(file.sections())) {
    if (section.sh_flags & ELF::SHF_EXECINSTR) {
      text_ = image.address + section.sh_addr;
      instructions_ = decode({image.bytes + section.sh_addr, section.sh_size});
    } else if (section.sh_type == ELF::SHT_NOTE) {
      metadata += metadataOf(file, section);
    } else if (section.sh_type == ELF::SHT_DYNSYM) {
      llvm::StringRef names = checked(file.getStringTableForSymtab(section));
      for (const auto &symbol : checked(file.symbols(&section)))
        symbols[checked(symbol.getName(names)).str()] = image.address + symbol.st_value;
    } else if (section.sh_type == ELF::SHT_RELA) {
      const auto *table = checked(file.getSection(section.sh_link));
      for (const auto &relocation : checked(file.relas(section))) {
        uint32_t type = relocation.getType(false);
        const auto *symbol = checked(file.getRelocationSymbol(relocation, table));
        if ((type != ELF::R_AMDGPU_ABS64 && type != ELF::R_AMDGPU_RELATIVE64) ||
            (symbol && symbol->isUndefined()))
          throw Fault("the image has a relocation that cannot be resolved");
        uint64_t value = image.address + relocation.r_addend + (symbol ? +symbol->st_value : 0);
        std::memcpy(memory.at(image.address + relocation.r_offset, 8), &value, 8);
      }
    }
  }

  llvm::msgpack::Document document;
  if (metadata.empty() || !document.readFromBlob(metadata, false))
    throw Fault("the image has no valid metadata");
  for (auto &node : document.getRoot().getMap()["amdhsa.kernels"].getArray(true)) {
    Kernel kernel = kernelFrom(node.getMap());
    kernel.code = this;
    kernel.descriptor = symbols[node.getMap()[".symbol"].getString().str()];
    kernels[kernel.name] = kernel;
  }
}

} // namespace rt::gfx942
