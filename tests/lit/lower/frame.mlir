// Only functions that may fail take the frame, and nothing calls the C library's allocator.
// RUN: rt dump %s --pipeline rt-lower --after rt-lower \
// RUN:   | FileCheck %s --implicit-check-not @malloc --implicit-check-not @free \
// RUN:     --implicit-check-not @abort --implicit-check-not @puts --implicit-check-not nuw

// CHECK: llvm.func internal @mlir.pure(%{{.*}}: f32) -> f32
func.func @pure(%x: f32) -> f32 {
  return %x : f32
}

// CHECK: llvm.func internal @mlir.checked(%{{.*}}: !llvm.ptr, %[[OK:.*]]: i1) -> i32
// CHECK: llvm.cond_br %[[OK]] weights([1048576, 1])
func.func @checked(%ok: i1) {
  cf.assert %ok, "not so"
  return
}

// CHECK: llvm.func internal @mlir.unranked(%{{.*}}: !llvm.ptr, {{.*}} -> !llvm.struct<(i32, struct<(i64, ptr)>)>
func.func @unranked(%n: index, %x: f32) -> memref<*xf32> {
  %buffer = memref.alloc(%n) : memref<?xf32>
  linalg.fill ins(%x : f32) outs(%buffer : memref<?xf32>)
  %any = memref.cast %buffer : memref<?xf32> to memref<*xf32>
  return %any : memref<*xf32>
}
