"""Programs on vectors that are too large to unroll, for the CPU's and the GPUs' tests."""

import numpy as np

RANDOM = np.random.default_rng(4)
A, B = RANDOM.integers(-9, 9, (2, 37, 41)).astype(np.float32)
SCRAMBLED = RANDOM.permutation(A.size).reshape(A.shape)
TYPES = {
    "$M": "memref<37x41xf32>",
    "$V": "vector<37x41xf32>",
    "$T": "vector<41x37xf32>",
    "$B": "vector<37x41xi1>",
    "$S": "vector<37x37xf32>",
}
ROWS_BY_ROWS = """{iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
  affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]}"""


def placed(whole, part, row, column):
    whole = whole.copy()
    whole[row : row + part.shape[0], column : column + part.shape[1]] = part
    return whole


def fibonacci(a, b, steps):
    for _ in range(steps):
        a, b = b, a + 2 * b[:, :1]
    return a


# Each makes %r from the vectors %a and %b, which were read from %ma and %mb. %n is 5.
CASES = {
    "views": (
        """%t = vector.transpose %a, [1, 0] : $V to $T
        %s = vector.shape_cast %t : $T to $V
        %row = vector.extract %b[%n] : vector<41xf32> from $V
        %x = vector.extract %s[3, %n] : f32 from $V
        %rows = vector.broadcast %row : vector<41xf32> to $V
        %xs = vector.broadcast %x : f32 to $V
        %r = vector.fma %s, %rows, %xs : $V""",
        A.T.reshape(A.shape) * B[5] + A.T.reshape(A.shape)[3, 5],
    ),
    "slices": (
        """%s = vector.extract_strided_slice %b {offsets = [1, 2], sizes = [35, 36], strides = [1, 1]}
            : $V to vector<35x36xf32>
        %u = vector.insert_strided_slice %s, %a {offsets = [2, 4], strides = [1, 1]}
            : vector<35x36xf32> into $V
        %w = vector.insert %zero, %u[%n, 7] : f32 into $V
        %r = arith.addf %w, %a : $V""",
        placed(placed(A, B[1:36, 2:38], 2, 4), np.zeros((1, 1)), 5, 7) + A,
    ),
    "padded_transposing_masked_read": (
        """%mask = vector.create_mask %c37, %n : $B
        %t = vector.transfer_read %ma[%c1, %c2], %zero, %mask
            {permutation_map = affine_map<(i, j) -> (j, i)>} : $M, $T
        %r = vector.transpose %t, [1, 0] : $T to $V""",
        placed(0 * A, A[1:, 2:7], 0, 0),
    ),
    "write_over_what_was_read": (
        """vector.store %a, %out[%c0, %c0] : $M, $V
        %old = vector.load %out[%c0, %c0] : $M, $V
        %negated = arith.negf %old : $V
        %mask = arith.cmpf ogt, %b, %zeros : $V
        vector.mask %mask { vector.transfer_write %negated, %out[%c1, %c2] : $V, $M } : $B
        %r = vector.load %out[%c0, %c0] : $M, $V""",
        placed(A, np.where(B[:-1, :-2] > 0, -A[:-1, :-2], A[1:, 2:]), 1, 2),
    ),
    "gather": (
        f"""%flat = memref.collapse_shape %ma [[0, 1]] : $M into memref<1517xf32>
        %at = arith.constant dense<{SCRAMBLED.tolist()}> : vector<37x41xi32>
        %mask = arith.cmpf ogt, %b, %zeros : $V
        %r = vector.gather %flat[%c0] [%at], %mask, %b
            : memref<1517xf32>, vector<37x41xi32>, $B, $V into $V""",
        np.where(B > 0, A.ravel()[SCRAMBLED], B),
    ),
    "reductions": (
        """%mask = vector.constant_mask [30, 41] : $B
        %start = arith.constant dense<-99.0> : vector<41xf32>
        %most = vector.mask %mask {
          vector.multi_reduction <maximumf>, %a, %start [0] : $V to vector<41xf32>
        } : $B -> vector<41xf32>
        %flat = vector.shape_cast %b : $V to vector<1517xf32>
        %sum = vector.reduction <add>, %flat : vector<1517xf32> into f32
        %sums = vector.broadcast %sum : f32 to vector<37xf32>
        %r = vector.outerproduct %sums, %most, %a : vector<37xf32>, vector<41xf32>""",
        B.sum() * A[:30].max(0) + A,
    ),
    "contraction_in_a_loop": (
        f"""%none = arith.constant dense<0.0> : $S
        %narrow = arith.truncf %a : $V to vector<37x41xf16>
        %other = arith.truncf %b : $V to vector<37x41xf16>
        %s = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %none) -> $S {{
          %next = vector.contract {ROWS_BY_ROWS} %narrow, %other, %sum
              : vector<37x41xf16>, vector<37x41xf16> into $S
          scf.yield %next : $S
        }}
        %r = vector.insert_strided_slice %s, %a {{offsets = [0, 3], strides = [1, 1]}} : $S into $V""",
        placed(A, 5 * A @ B.T, 0, 3),
    ),
    "loop_whose_values_trade_places": (
        """%r, %unused = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a, %y = %b) -> ($V, $V) {
          %column = vector.extract_strided_slice %y {offsets = [0, 0], sizes = [37, 1], strides = [1, 1]}
              : $V to vector<37x1xf32>
          %wide = vector.broadcast %column : vector<37x1xf32> to $V
          %twice = arith.addf %wide, %wide : $V
          %z = arith.addf %x, %twice : $V
          scf.yield %y, %z : $V, $V
        }""",
        fibonacci(A, B, 5),
    ),
    "branches": (
        """%count, %r = scf.while (%i = %c0, %x = %a) : (index, $V) -> (index, $V) {
          %more = arith.cmpi slt, %i, %n : index
          scf.condition(%more) %i, %x : index, $V
        } do {
        ^bb0(%i: index, %x: $V):
          %early = arith.cmpi slt, %i, %c2 : index
          %y = scf.if %early -> $V {
            %sum = arith.addf %x, %b : $V
            scf.yield %sum : $V
          } else {
            scf.yield %x : $V
          }
          %j = arith.addi %i, %c1 : index
          scf.yield %j, %y : index, $V
        }""",
        A + 2 * B,
    ),
    "long_chain": (
        "%x0 = arith.addf %a, %b : $V\n"
        + "".join(
            f"""%y{i} = arith.addf %x{i}, %x{i} : $V
            %x{i + 1} = arith.subf %y{i}, %x{i} : $V\n"""
            for i in range(40)
        )
        + "%r = arith.negf %x40 : $V",
        -(A + B),
    ),
}


def module_of(cases, wrap=str):
    """A function for each case. `wrap` may put its code in a launch."""
    source = ""
    for name, (body, _) in cases.items():
        code = f"""%zero = arith.constant 0.0 : f32
          %zeros = arith.constant dense<0.0> : $V
          %a = vector.transfer_read %ma[%c0, %c0], %zero : $M, $V
          %b = vector.load %mb[%c0, %c0] : $M, $V
          {body}
          vector.transfer_write %r, %out[%c0, %c0] : $V, $M"""
        constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 37))
        source += f"""func.func @{name}(%ma: $M, %mb: $M, %out: $M, %n: index) {{
          {constants} \n {wrap(code)} \n return
        }}\n"""
    for short, text in TYPES.items():
        source = source.replace(short, text)
    return source


def check(module, name, expected):
    out = np.zeros_like(A)
    module[name](A, B, out, 5)
    np.testing.assert_array_equal(out, expected)


def row_softmax(rows, columns):
    """Each workgroup takes a tile of whole rows as one vector, as a vectorizing schedule leaves it."""
    m, v = f"memref<?x{columns}xf32>", f"vector<{rows}x{columns}xf32>"
    r, t = f"vector<{rows}xf32>", f"vector<{columns}x{rows}xf32>"

    def by_row(name, kind, source, start):
        return f"""%{name}0 = arith.constant dense<{start}> : {r}
        %{name}1 = vector.multi_reduction <{kind}>, {source}, %{name}0 [1] : {v} to {r}
        %{name}2 = vector.broadcast %{name}1 : {r} to {t}
        %{name} = vector.transpose %{name}2, [1, 0] : {t} to {v}"""

    return f"""
    func.func @f(%x: {m}, %y: {m}, %tiles: index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %rows = arith.constant {rows} : index
      gpu.launch blocks(%tile, %by, %bz) in (%gx = %tiles, %gy = %c1, %gz = %c1)
                 threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
        %first = arith.muli %tile, %rows : index
        %pad = ub.poison : f32
        %v = vector.transfer_read %x[%first, %c0], %pad {{in_bounds = [true, true]}} : {m}, {v}
        {by_row("most", "maximumf", "%v", "0xFF800000")}
        %d = arith.subf %v, %most : {v}
        %e = math.exp %d : {v}
        {by_row("sum", "add", "%e", "0.0")}
        %q = arith.divf %e, %sum : {v}
        vector.transfer_write %q, %y[%first, %c0] {{in_bounds = [true, true]}} : {v}, {m}
        gpu.terminator
      }}
      return
    }}"""
