// Kernels on threads or on a GPU, constants, temporaries, and checks of shapes and of indices.
!matrix = tensor<?x?xf32>

func.func @matmul(%a: !matrix, %b: !matrix, %c: !matrix) -> !matrix {
  %sum = linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%c : !matrix) -> !matrix
  return %sum : !matrix
}

func.func @layer(%x: tensor<5x2xf32>) -> tensor<5x3xf32> {
  %weights = arith.constant dense<[[1.0, -2.0, 0.5], [0.25, 3.0, -1.0]]> : tensor<2x3xf32>
  %zeros = arith.constant dense<0.0> : tensor<5x3xf32>
  %logits = linalg.matmul ins(%x, %weights : tensor<5x2xf32>, tensor<2x3xf32>)
                          outs(%zeros : tensor<5x3xf32>) -> tensor<5x3xf32>
  %y = linalg.softmax dimension(1) ins(%logits : tensor<5x3xf32>)
                                   outs(%zeros : tensor<5x3xf32>) -> tensor<5x3xf32>
  return %y : tensor<5x3xf32>
}

func.func @gather(%table: tensor<?xi32>, %indices: tensor<?xi32>) -> tensor<?xi32> {
  %found = linalg.map ins(%indices : tensor<?xi32>) outs(%indices : tensor<?xi32>)
      (%index: i32, %unused: i32) {
    %i = arith.index_cast %index : i32 to index
    %element = tensor.extract %table[%i] : tensor<?xi32>
    linalg.yield %element : i32
  }
  return %found : tensor<?xi32>
}

// The host reads what a kernel wrote.
func.func @total(%x: tensor<?xi32>) -> i32 {
  %zero = arith.constant dense<0> : tensor<i32>
  %sum = linalg.reduce { arith.addi } ins(%x : tensor<?xi32>) outs(%zero : tensor<i32>)
         dimensions = [0]
  %total = tensor.extract %sum[] : tensor<i32>
  return %total : i32
}
