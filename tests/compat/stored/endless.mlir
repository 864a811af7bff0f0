// Code polls, so that a call can be stopped. This ends only if `limit` is odd.
func.func @count(%limit: i64) -> i64 {
  %one = arith.constant 1 : i64
  %two = arith.constant 2 : i64
  %last = scf.while (%n = %one) : (i64) -> i64 {
    %again = arith.cmpi ne, %n, %limit : i64
    scf.condition(%again) %n : i64
  } do {
  ^bb0(%n: i64):
    %next = arith.addi %n, %two : i64
    scf.yield %next : i64
  }
  return %last : i64
}
