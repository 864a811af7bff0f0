// vector.print gives the text of MLIR's own runner.
// RUN: rt run %s | FileCheck %s --match-full-lines

func.func @main() {
  // CHECK: ( ( 1, 2.5 ), ( 3, 4 ) )
  %matrix = arith.constant dense<[[1.0, 2.5], [3.0, 4.0]]> : vector<2x2xf32>
  vector.print %matrix : vector<2x2xf32>
  // CHECK-NEXT: ( 1, 0 )
  %bits = arith.constant dense<[true, false]> : vector<2xi1>
  vector.print %bits : vector<2xi1>
  // CHECK-NEXT: ( 255, 1 )
  %bytes = arith.constant dense<[255, 1]> : vector<2xui8>
  vector.print %bytes : vector<2xui8>
  // CHECK-NEXT: ( 1.5 )
  %half = arith.constant dense<1.5> : vector<f16>
  vector.print %half : vector<f16>
  // CHECK-NEXT: 100% -3
  %small = arith.constant -3 : i8
  vector.print str "100% "
  vector.print %small : i8
  return
}
