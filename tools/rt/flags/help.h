// The closing paragraphs of each --help.
#pragma once

namespace rt::cli::help {

inline constexpr const char *kOverview = R"(Examples:
  rt info model.mlir                       what it takes and returns
  rt run model.mlir x.npy -o y.npy         call it
  rt compile model.onnx -o model.rtm       for libruntime.so alone, from C or any language
  rt check model.mlir --schedule tile.mlir
  rt bench model.mlir --threads 1 --json
  rt dump model.mlir --after rt-cpu

'rt COMMAND --help' lists a command's options.

Exit status:
  0  success                          4  a check failed in running code
  1  'rt check' found a difference    5  a file cannot be read or written
  2  a wrong flag, name or argument   6  out of memory, or past a limit
  3  the source does not compile      7  the compiler crashed or is missing
)";

inline constexpr const char *kArguments = R"(Each ARG is one of:
  x.npy  x.json              a NumPy file, or one that holds a literal; - is standard input
  a.mtx  a.npz  a.tns        a sparse array: Matrix Market, SciPy's, or FROSTT
  3  -1.5  nan  true  1+2j   a scalar, typed by the signature
  '[[1, 2], [3, 4]]'         an array, typed by the signature
  'i32([1, 2])'              either, with its own type
  random  zeros  ones        an array of the signature's shape and type
  random:2x3xf32             of that shape and type; the type may be left out
  random:100xi64:0..9        from that range, ends included

)";

inline constexpr const char *kRun = R"(Examples:
  rt run model.mlir x.npy              calls @main, or the only function
  rt run model.rtm x.npy -o y.npy
  mlir-opt model.mlir --canonicalize | rt run - x.npy --json
  rt run scale.mlir -f scale '[1, 2, 3]' -0.5
  rt run model.mlir random:512x4 --repeat 100 --threads 1
)";

inline constexpr const char *kCheck =
    R"(With no ARG, every argument is random. Integers must be equal, and floats within
atol + rtol * |reference|. NaN equals NaN. A .rtm module needs --device, and is compared with
its own code for the CPU.

Examples:
  rt check model.mlir
  rt check model.mlir x.npy --schedule tile.mlir
  rt check model.mlir --pipeline 'canonicalize,rt-import,rt-graph,rt-cpu' --rtol 1e-6
)";

inline constexpr const char *kBench =
    R"(With no ARG, every argument is random. A .rtm module shows its kernels only if it was
compiled with --profile.

Examples:
  rt bench model.mlir x.npy
  rt bench model.mlir --dynamic-size 512 --threads 1 --schedule tile.mlir
  rt bench model.mlir --json
)";

inline constexpr const char *kCompile = R"(Examples:
  rt compile model.mlir -o model.rtm
  rt compile model.mlir -o model.rtm --target cpu:x86-64-v3 --target cpu:x86-64-v4
)";

inline constexpr const char *kDump = R"(Examples:
  rt dump model.mlir --after rt-graph
  rt dump model.mlir --after schedule --schedule tile.mlir
  rt dump model.mlir --after asm --target cpu:x86-64-v3 -o model.s
)";

inline constexpr const char *kInfo = R"(Examples:
  rt info model.rtm
  rt info model.onnx --json
)";

inline constexpr const char *kDevices = R"(Examples:
  rt devices
  rt devices --json
)";

} // namespace rt::cli::help
