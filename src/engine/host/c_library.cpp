#include "engine/host/builtin_table.h"
#include "engine/host/output.h"
#include "support/error.h"

#include <cmath>
#include <cstdlib>
#include <cstring>

namespace rt {
namespace {

template <typename T>
using Unary = T(T);
template <typename T>
using Binary = T(T, T);
template <typename T>
using Ternary = T(T, T, T);
template <typename T>
using Scaling = T(T, int);
template <typename T>
using ToInt = int(T);
template <typename T>
using ToLong = long(T);
template <typename T>
using ToLongLong = long long(T);
template <typename T>
using GivesExponent = T(T, int *);
template <typename T>
using GivesPart = T(T, T *);
template <typename T>
using GivesTwo = void(T, T *, T *);

template <template <typename> typename Type>
struct MathFunction {
  const char *name;
  Type<double> *forDouble;
  Type<float> *forFloat;
};

template <template <typename> typename Type>
void addMath(BuiltinTable &table, std::initializer_list<MathFunction<Type>> functions) {
  for (const MathFunction<Type> &function : functions) {
    table.add(function.name, function.forDouble);
    table.add(function.name + std::string("f"), function.forFloat);
  }
}

/// Stock MLIR lowers a failed assertion to this. The exception unwinds to the call's start.
void failInsteadOfAborting() { throw Error(RT_ERROR_CHECK, "the program called abort"); }

int putLine(const char *text) {
  std::string line = std::string(text) + '\n';
  printText(line);
  return static_cast<int>(line.size());
}

} // namespace

void addCLibrary(BuiltinTable &table) {
#define BOTH(name) {#name, ::name, ::name##f}
  addMath<Unary>(table, {BOTH(acos),   BOTH(acosh),     BOTH(asin),  BOTH(asinh), BOTH(atan),
                         BOTH(atanh),  BOTH(cbrt),      BOTH(ceil),  BOTH(cos),   BOTH(cosh),
                         BOTH(erf),    BOTH(erfc),      BOTH(exp),   BOTH(exp10), BOTH(exp2),
                         BOTH(expm1),  BOTH(fabs),      BOTH(floor), BOTH(j0),    BOTH(j1),
                         BOTH(lgamma), BOTH(log),       BOTH(log10), BOTH(log1p), BOTH(log2),
                         BOTH(logb),   BOTH(nearbyint), BOTH(rint),  BOTH(round), BOTH(roundeven),
                         BOTH(sin),    BOTH(sinh),      BOTH(sqrt),  BOTH(tan),   BOTH(tanh),
                         BOTH(tgamma), BOTH(trunc),     BOTH(y0),    BOTH(y1)});
  addMath<Binary>(table, {BOTH(atan2), BOTH(copysign), BOTH(fdim), BOTH(fmax), BOTH(fmin),
                          BOTH(fmod), BOTH(hypot), BOTH(nextafter), BOTH(pow), BOTH(remainder)});
  addMath<Ternary>(table, {BOTH(fma)});
  addMath<Scaling>(table, {BOTH(ldexp), BOTH(scalbn)});
  addMath<ToInt>(table, {BOTH(ilogb)});
  addMath<ToLong>(table, {BOTH(lrint), BOTH(lround)});
  addMath<ToLongLong>(table, {BOTH(llrint), BOTH(llround)});
  addMath<GivesExponent>(table, {BOTH(frexp)});
  addMath<GivesPart>(table, {BOTH(modf)});
  addMath<GivesTwo>(table, {BOTH(sincos)});
#undef BOTH

  for (const char *name : {"malloc", "mlirAlloc"})
    table.add(name, std::malloc);
  for (const char *name : {"aligned_alloc", "mlirAlignedAlloc"})
    table.add(name, std::aligned_alloc);
  for (const char *name : {"free", "mlirFree", "mlirAlignedFree"})
    table.add(name, std::free);
  table.add("calloc", std::calloc);
  table.add("realloc", std::realloc);
  table.add("memcpy", std::memcpy);
  table.add("memmove", std::memmove);
  table.add("memset", std::memset);
  table.add("memcmp", std::memcmp);
  table.add("strlen", std::strlen);
  table.add("puts", putLine);
  table.add("puts", +[](const char *text) { putLine(text); }); // as cf.assert declares it
  table.add("abort", failInsteadOfAborting);
}

} // namespace rt
