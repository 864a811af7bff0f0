// RUN: rt dump %s --pipeline rt-memory --after rt-memory | FileCheck %s

func.func private @use(memref<?xf32>)

// The first and the third buffer share their bytes, and the small one is on the stack.
// CHECK-LABEL: func @arena
// CHECK:         memref.alloca() : memref<4xf32>
// CHECK:         %[[ARENA:.*]] = memref.alloc() {{.*}} memref<32768xi8>
// CHECK-COUNT-3: memref.view %[[ARENA]]
// CHECK:         memref.dealloc %[[ARENA]]
// CHECK:         memref.alloc() {rt.result = 0 : i64} : memref<4xf32>
// CHECK-NOT:     memref.dealloc
// CHECK:         return
func.func @arena(%x: memref<4096xf32>, %y: memref<4xf32>) -> memref<4xf32> {
  %a = memref.alloc() : memref<4096xf32>
  memref.copy %x, %a : memref<4096xf32> to memref<4096xf32>
  %b = memref.alloc() : memref<4096xf32>
  memref.copy %a, %b : memref<4096xf32> to memref<4096xf32>
  %c = memref.alloc() : memref<4096xf32>
  memref.copy %b, %c : memref<4096xf32> to memref<4096xf32>
  %small = memref.alloc() : memref<4xf32>
  memref.copy %y, %small : memref<4xf32> to memref<4xf32>
  %result = memref.alloc() : memref<4xf32>
  memref.copy %small, %result : memref<4xf32> to memref<4xf32>
  return %result : memref<4xf32>
}

// CHECK-LABEL: func @dynamic
// CHECK:         %[[M:.*]] = memref.alloc(%arg0)
// CHECK-NEXT:    call @use(%[[M]])
// CHECK-NEXT:    memref.dealloc %[[M]]
// CHECK-NEXT:    call @use(%arg1)
func.func @dynamic(%n: index, %other: memref<?xf32>) {
  %m = memref.alloca(%n) : memref<?xf32>
  call @use(%m) : (memref<?xf32>) -> ()
  call @use(%other) : (memref<?xf32>) -> ()
  return
}
