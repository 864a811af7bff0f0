// The math functions, which come from no vendor's library, and the divisions.
!v = tensor<1001xf32>
!n = tensor<1001xi64>

func.func @main(%x: !v, %y: !v, %i: !n, %j: !n) -> (!v, !v, !v, !v, !v, !v, !v, !v, !n) {
  %exp = math.exp %x : !v
  %log = math.log %y : !v
  %sin = math.sin %x : !v
  %tanh = math.tanh %x : !v
  %erf = math.erf %x : !v
  %power = math.powf %y, %x : !v
  %root = math.rsqrt %y : !v
  %rest = arith.remf %x, %y : !v
  %quotient = arith.floordivsi %i, %j : !n
  return %exp, %log, %sin, %tanh, %erf, %power, %root, %rest, %quotient
      : !v, !v, !v, !v, !v, !v, !v, !v, !n
}
