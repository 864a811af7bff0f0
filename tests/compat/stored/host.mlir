// Imports of each kind, and a global of the module's own.
func.func private @callback(tensor<?xf32>, i32) -> tensor<?xf32>
func.func private @native(f64) -> f64
func.func private @cbrt(f64) -> f64
memref.global "private" @shared : memref<2xi64>
memref.global "private" @count : memref<i64> = dense<40>

func.func @through_callback(%x: tensor<?xf32>, %n: i32) -> tensor<?xf32> {
  %y = call @callback(%x, %n) : (tensor<?xf32>, i32) -> tensor<?xf32>
  %sum = arith.addf %x, %y : tensor<?xf32>
  return %sum : tensor<?xf32>
}

func.func @through_address(%x: f64) -> f64 {
  %y = call @native(%x) : (f64) -> f64
  %root = call @cbrt(%y) : (f64) -> f64
  return %root : f64
}

func.func @next() -> i64 {
  %c1 = arith.constant 1 : index
  %shared = memref.get_global @shared : memref<2xi64>
  %count = memref.get_global @count : memref<i64>
  %step = memref.load %shared[%c1] : memref<2xi64>
  %old = memref.load %count[] : memref<i64>
  %new = arith.addi %old, %step : i64
  memref.store %new, %count[] : memref<i64>
  return %new : i64
}
