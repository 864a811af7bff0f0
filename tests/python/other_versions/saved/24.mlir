#map = affine_map<(d0, d1) -> (d1, d0)>
#map1 = affine_map<(d0, d1) -> (d0 * 2 + d1 floordiv 2)>
#map2 = affine_map<(d0, d1) -> (d1)>
#map3 = affine_map<(d0, d1) -> (d0, d1)>
#map4 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map5 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map6 = affine_map<(d0, d1, d2) -> (d0, d1)>
#set = affine_set<(d0) : (d0 - 6 >= 0, d0 mod 2 == 0)>
module {
  func.func private @twice(%arg0: f32) -> f32 attributes {no_inline} {
    %0 = arith.addf %arg0, %arg0 : f32
    return %0 : f32
  }
  func.func @scalars(%arg0: i1, %arg1: f32, %arg2: i8) -> f32 {
    cf.cond_br %arg0, ^bb1(%arg1 : f32), ^bb2
  ^bb1(%0: f32):  // pred: ^bb0
    %1 = call @twice(%0) : (f32) -> f32
    return %1 : f32
  ^bb2:  // pred: ^bb0
    %cst = arith.constant 1.000000e+00 : f32
    %cst_0 = arith.constant 4.000000e+00 : f32
    %2 = arith.extui %arg2 : i8 to i32
    %3 = arith.index_castui %2 : i32 to index
    %4 = arith.index_cast %3 : index to i32
    %5 = arith.uitofp %4 : i32 to f32
    %6 = arith.subf %arg1, %cst fastmath<nsz> : f32
    %7 = arith.mulf %6, %arg1 : f32
    %8 = arith.divf %7, %cst_0 : f32
    %9 = math.fma %8, %cst, %5 : f32
    return %9 : f32
  }
  func.func @buffers(%arg0: memref<8xf32, strided<[?], offset: ?>>, %arg1: memref<8xf32>) {
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %0 = vector.load %arg1[%c4] {nontemporal = true} : memref<8xf32>, vector<4xf32>
    vector.store %0, %arg1[%c0] : memref<8xf32>, vector<4xf32>
    affine.for %arg2 = 0 to 8 {
      affine.if #set(%arg2) {
        %1 = memref.load %arg0[%arg2] {nontemporal = true} : memref<8xf32, strided<[?], offset: ?>>
        memref.store %1, %arg1[%arg2] {nontemporal = true} : memref<8xf32>
      }
    }
    return
  }
  func.func @products(%arg0: tensor<2x3x4xf32>, %arg1: tensor<2x4x5xf32>, %arg2: tensor<2x3x5xf32>) -> (tensor<2x3x5xf32>, tensor<3x5xf32>) {
    %0 = linalg.batch_matmul ins(%arg0, %arg1 : tensor<2x3x4xf32>, tensor<2x4x5xf32>) outs(%arg2 : tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
    %extracted_slice = tensor.extract_slice %arg2[0, 0, 0] [1, 3, 5] [1, 1, 1] : tensor<2x3x5xf32> to tensor<3x5xf32>
    %1 = linalg.batch_reduce_matmul ins(%arg0, %arg1 : tensor<2x3x4xf32>, tensor<2x4x5xf32>) outs(%extracted_slice : tensor<3x5xf32>) -> tensor<3x5xf32>
    return %0, %1 : tensor<2x3x5xf32>, tensor<3x5xf32>
  }
  func.func @maps(%arg0: tensor<2x2xf32>, %arg1: tensor<3xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
    %cst = arith.constant dense_resource<weights> : tensor<2xf32>
    %0 = linalg.generic {indexing_maps = [#map, #map1, #map2, #map3], iterator_types = ["parallel", "parallel"]} ins(%arg0, %arg1, %cst : tensor<2x2xf32>, tensor<3xf32>, tensor<2xf32>) outs(%arg0 : tensor<2x2xf32>) {
    ^bb0(%in: f32, %in_1: f32, %in_2: f32, %out: f32):
      %4 = arith.mulf %in_1, %in_2 : f32
      %5 = arith.addf %in, %4 : f32
      linalg.yield %5 : f32
    } -> tensor<2x2xf32>
    %c0 = arith.constant 0 : index
    %cst_0 = arith.constant 0.000000e+00 : f32
    %1 = vector.transfer_read %arg0[%c0, %c0], %cst_0 : tensor<2x2xf32>, vector<2x2xf32>
    %2 = vector.contract {indexing_maps = [#map4, #map5, #map6], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %1, %1, %1 : vector<2x2xf32>, vector<2x2xf32> into vector<2x2xf32>
    %3 = vector.transfer_write %2, %arg0[%c0, %c0] : vector<2x2xf32>, tensor<2x2xf32>
    return %0, %3 : tensor<2x2xf32>, tensor<2x2xf32>
  }
  func.func @mask() -> tensor<7x15xi1> attributes {unused = f8E4M3FN} {
    %cst = arith.constant dense<"0x010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000"> : tensor<7x15xi1>
    return %cst : tensor<7x15xi1>
  }
  func.func @tm_tensor(%arg0: tensor<4xf32>, %arg1: tensor<4x1xi32>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<2xi32>, tensor<1x2x2xf32>) {
    %cst = arith.constant dense<1.000000e+01> : tensor<f32>
    %cst_0 = arith.constant dense<-9.900000e+01> : tensor<2xf32>
    %cst_1 = arith.constant dense<99> : tensor<2xi32>
    %0:2 = tm_tensor.scan dimension(0) inclusive(false) ins(%arg0 : tensor<4xf32>) outs(%arg0, %cst : tensor<4xf32>, tensor<f32>) {
    ^bb0(%arg2: f32, %arg3: f32):
      %5 = arith.addf %arg2, %arg3 : f32
      tm_tensor.yield %5 : f32
    } -> tensor<4xf32>, tensor<f32>
    %1 = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false) ins(%arg0, %arg1 : tensor<4xf32>, tensor<4x1xi32>) outs(%arg0 : tensor<4xf32>) {
    ^bb0(%arg2: f32, %arg3: f32):
      %5 = arith.addf %arg2, %arg3 : f32
      tm_tensor.yield %5 : f32
    } -> tensor<4xf32>
    %2 = tm_tensor.sort dimension(0) outs(%arg0 : tensor<4xf32>) {
    ^bb0(%arg2: f32, %arg3: f32):
      %5 = arith.cmpf ole, %arg2, %arg3 : f32
      tm_tensor.yield %5 : i1
    } -> tensor<4xf32>
    %3:2 = tm_tensor.topk dimension(0) ins(%arg0 : tensor<4xf32>) outs(%cst_0, %cst_1 : tensor<2xf32>, tensor<2xi32>) {
    ^bb0(%arg2: f32, %arg3: f32):
      %5 = arith.cmpf ogt, %arg2, %arg3 : f32
      tm_tensor.yield %5 : i1
    } -> tensor<2xf32>, tensor<2xi32>
    %expanded = tensor.expand_shape %arg0 [[0, 1, 2]] output_shape [1, 2, 2] : tensor<4xf32> into tensor<1x2x2xf32>
    %4 = tm_tensor.attention {scale = 0.000000e+00 : f64} ins(%expanded, %expanded, %expanded : tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<1x2x2xf32>) outs(%expanded : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
    return %0#0, %1, %2, %3#1, %4 : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<2xi32>, tensor<1x2x2xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F00000040"
    }
  }
#-}
