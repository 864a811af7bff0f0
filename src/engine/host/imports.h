#pragma once

#include "artifact/artifact.h"
#include "engine/configuration.h"
#include "engine/host/library.h"

#include <span>
#include <vector>

namespace rt {

/// What stands for each of a module's imports: the host's binding, else a symbol of a library that
/// it named, else a built-in function.
class BoundImports {
public:
  /// Throws an Error that names every import that nothing defines. `imports` and `bindings` must
  /// outlive it.
  BoundImports(const std::vector<Import> &imports, const Bindings &bindings,
               const std::vector<std::string> &libraries);

  /// For abi::kImportsSymbol.
  std::span<void *const> addresses() const { return addresses_; }
  const Signature &signature(size_t index) const { return imports_.at(index).signature; }
  /// Of an import that has no address.
  const Binding &callback(size_t index) const { return *callbacks_.at(index); }

private:
  void *findInLibraries(const Import &import) const;
  std::string hintFor(const Import &import) const;

  const std::vector<Import> &imports_;
  std::vector<Library> libraries_;
  std::vector<void *> addresses_;
  std::vector<const Binding *> callbacks_;
};

} // namespace rt
