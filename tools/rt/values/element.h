// Element types, and reading and writing one element. Nothing here needs the library.
#pragma once

#include "runtime/memref.h"

#include <complex>
#include <cstddef>
#include <span>
#include <string_view>

namespace rt::cli {

/// Each value is NumPy's letter for the kind.
enum class Kind : char { Bool = 'b', Signed = 'i', Unsigned = 'u', Float = 'f', Complex = 'c' };

struct Element {
  rt_element_type type;
  std::string_view name;
  Kind kind;
  size_t size;
  /// Of a float, or of each part of a complex number; without the hidden bit.
  int fractionBits = 0;

  bool isInexact() const { return kind == Kind::Float || kind == Kind::Complex; }
};

std::span<const Element> allElements();
const Element &elementOf(rt_element_type type);
/// By MLIR's name or a common short form ("u8", "bool", "c64"). Null if there is none.
const Element *findElement(std::string_view name);
/// The type of a complex number's parts; any other type is its own.
const Element &partOf(const Element &element);

/// Extends by the type's own sign.
uint64_t loadInteger(const Element &element, const std::byte *at);
void storeInteger(const Element &element, std::byte *at, uint64_t bits);
/// For a float or a complex type.
std::complex<double> loadNumber(const Element &element, const std::byte *at);
/// Rounds to the nearest, ties to even.
void storeNumber(const Element &element, std::byte *at, std::complex<double> number);
/// The nearest value that a float type holds.
double roundTo(const Element &element, double number);

} // namespace rt::cli
