// RUN: rt dump %s --after parse --probe tensors:0:9 | FileCheck %s --check-prefix TENSORS
// RUN: rt dump %s --after parse --probe tensors:1:1 | FileCheck %s --check-prefix SECOND
// RUN: rt dump %s --after parse --probe buffers:0:9 | FileCheck %s --check-prefix BUFFERS

// A callee hands its values up, and its other calls gain the results too.
// TENSORS-LABEL: func private @callee(
// TENSORS:   %[[EXP:.*]] = math.exp
// TENSORS:   return %[[EXP]], %[[EXP]]
// TENSORS-LABEL: func @tensors(
// TENSORS:   %[[FIRST:.*]]:2 = call @callee
// TENSORS:   %[[NEXT:.*]]:2 = call @callee(%[[FIRST]]#0)
// TENSORS:   return %[[NEXT]]#0, %[[FIRST]]#1, %[[FIRST]]#0, %[[NEXT]]#0 :

// SECOND-LABEL: func @tensors(
// SECOND:   %[[FIRST:.*]] = call @callee
// SECOND:   return %{{[0-9]+}}, %[[FIRST]] :
func.func private @callee(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = math.exp %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func @tensors(%x: tensor<4xf32>) -> tensor<4xf32> {
  %unused = math.sqrt %x : tensor<4xf32>
  %0 = call @callee(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = call @callee(%0) : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// A buffer is copied after it is written, but not after a call that may have freed it.
// BUFFERS-LABEL: func @buffers(
// BUFFERS-SAME:    %[[X:.*]]: memref<4xf32>)
// BUFFERS-NEXT: linalg.exp
// BUFFERS-NEXT: %[[COPY:.*]] = memref.alloc
// BUFFERS-NEXT: memref.copy %[[X]], %[[COPY]]
// BUFFERS-NEXT: scf.execute_region
// BUFFERS-NOT:  memref.copy
// BUFFERS:      return %[[COPY]] :
func.func @buffers(%x: memref<4xf32>) {
  linalg.exp ins(%x : memref<4xf32>) outs(%x : memref<4xf32>)
  scf.execute_region {
    func.call @consume(%x) : (memref<4xf32>) -> ()
    scf.yield
  }
  return
}

func.func private @consume(%x: memref<4xf32>) {
  memref.dealloc %x : memref<4xf32>
  return
}
