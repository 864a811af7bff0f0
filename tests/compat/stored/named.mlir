func.func @less(%a: i32 {rt.name = "whole"}, %b: i32 {rt.name = "part"}) -> (i32 {rt.name = "rest"}) {
  %rest = arith.subi %a, %b : i32
  return %rest : i32
}
