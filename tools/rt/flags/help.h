// The closing paragraphs of each --help.
#pragma once

namespace rt::cli::help {

inline constexpr const char *kOverview = R"(Examples:
  rt run model.mlir input.npy -o output.npy
  rt compile model.mlir -o model.rtm
  rt check model.mlir --schedule tiles.mlir
  rt bench model.mlir --threads 1
  rt dump model.mlir --after rt-cpu

'rt COMMAND --help' lists a command's options.

Exit status:
  0  success                          4  a check failed in running code
  1  'rt check' found a difference    5  a file cannot be read or written
  2  a wrong flag, name or argument   6  out of memory, or past a limit
  3  the source does not compile      7  the compiler crashed or is missing
)";

inline constexpr const char *kArguments = R"(Each ARG is one of:
  x.npy                      a NumPy file, or - for standard input
  a.mtx  a.npz  a.tns        a sparse array: Matrix Market, SciPy's, or FROSTT
  3  -1.5  nan  true  1+2j   a scalar, typed by the signature
  '[[1, 2], [3, 4]]'         an array, typed by the signature
  'i32([1, 2])'              either, with its own type
  random  zeros  ones        an array of the signature's shape and type
  random:2x3xf32             of that shape and type; the type may be left out
  random:100xi64:0..9        from that range, ends included

)";

inline constexpr const char *kRun = R"(Examples:
  rt run test.mlir                     calls @main, as mlir-runner does
  rt run model.rtm input.npy -o output.npy
  rt run ops.mlir -f scale '[1, 2, 3]' -0.5
  rt run gemm.mlir random:512x512 random:512x512 --repeat 100 --threads 1
)";

inline constexpr const char *kCheck =
    R"(With no ARG, every argument is random. Integers must be equal, and floats within
atol + rtol * |reference|. NaN equals NaN.

Examples:
  rt check model.mlir
  rt check model.mlir input.npy --schedule tiles.mlir
  rt check model.mlir --pipeline 'canonicalize,rt-import,rt-graph,rt-cpu' --rtol 1e-6
)";

inline constexpr const char *kBench =
    R"(With no ARG, every argument is random. A .rtm module shows its kernels only if it was
compiled with --profile.

Examples:
  rt bench model.mlir input.npy
  rt bench gemm.mlir --dynamic-size 512 --threads 1 --schedule tiles.mlir
  rt bench model.mlir -o timing.json
)";

inline constexpr const char *kCompile = R"(Examples:
  rt compile model.mlir -o model.rtm
  rt compile model.mlir -o model.rtm --target cpu:x86-64-v3 --target cpu:x86-64-v4
)";

inline constexpr const char *kDump = R"(Examples:
  rt dump model.mlir --after rt-graph
  rt dump model.mlir --after schedule --schedule tiles.mlir
  rt dump model.mlir --after asm --target cpu:x86-64-v3 -o model.s
)";

} // namespace rt::cli::help
