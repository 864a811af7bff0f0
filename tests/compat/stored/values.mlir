// Each kind of argument and result, and the helpers of libm and of the compiler.
func.func @scalars(%flag: i1, %n: i8, %x: f64, %z: complex<f32>) -> (i64, f64, complex<f32>) {
  %wide = arith.extsi %n : i8 to i64
  %zero = arith.constant 0 : i64
  %chosen = arith.select %flag, %wide, %zero : i64
  %three = arith.constant 3.0 : f64
  %remainder = arith.remf %x, %three : f64
  %square = complex.mul %z, %z : complex<f32>
  return %chosen, %remainder, %square : i64, f64, complex<f32>
}

func.func @narrow(%x: tensor<?xf32>) -> (tensor<?xf16>, tensor<?xbf16>) {
  %half = arith.truncf %x : tensor<?xf32> to tensor<?xf16>
  %doubled = arith.addf %half, %half : tensor<?xf16>
  %brain = arith.truncf %x : tensor<?xf32> to tensor<?xbf16>
  return %doubled, %brain : tensor<?xf16>, tensor<?xbf16>
}

func.func @fill(%view: memref<?x?xi16, strided<[?, ?], offset: ?>>, %x: i16) {
  linalg.fill ins(%x : i16) outs(%view : memref<?x?xi16, strided<[?, ?], offset: ?>>)
  return
}

func.func @rank(%x: tensor<*xf32>) -> (index, tensor<*xf32>) {
  %rank = tensor.rank %x : tensor<*xf32>
  return %rank, %x : index, tensor<*xf32>
}

func.func @square(%x: tensor<?xf32> {bufferization.writable = true}) -> tensor<?xf32> {
  %y = linalg.mul ins(%x, %x : tensor<?xf32>, tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @divide(%a: i32, %b: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %fine = arith.cmpi sge, %a, %zero : i32
  cf.assert %fine, "the dividend is negative"
  %quotient = arith.divsi %a, %b : i32
  return %quotient : i32
}

// Checks the stack's limit.
func.func @depth(%n: i64) -> i64 {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %done = arith.cmpi eq, %n, %zero : i64
  %result = scf.if %done -> i64 {
    scf.yield %zero : i64
  } else {
    %less = arith.subi %n, %one : i64
    %below = func.call @depth(%less) : (i64) -> i64
    %mixed = arith.xori %below, %n : i64
    %next = arith.addi %mixed, %one : i64
    scf.yield %next : i64
  }
  return %result : i64
}
