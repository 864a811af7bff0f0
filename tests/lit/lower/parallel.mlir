// A parallel loop becomes a task only if it is long enough, and only once in a nest.
// RUN: rt dump %s --pipeline rt-lower --after rt-lower | FileCheck %s

// CHECK-NOT: llvm.func {{.*}}task
func.func @tiny(%m: memref<8xf32>, %x: f32) {
  scf.forall (%i) in (8) {
    memref.store %x, %m[%i] : memref<8xf32>
  }
  return
}

// CHECK: llvm.func internal @mlir.nest.task(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: i64, %{{.*}}: i64) -> i32
// CHECK-NOT: llvm.func {{.*}}task
func.func @nest(%m: memref<512x65536xf32>, %x: f32) {
  scf.forall (%i) in (512) {
    scf.forall (%j) in (65536) {
      memref.store %x, %m[%i, %j] : memref<512x65536xf32>
    }
  }
  return
}
