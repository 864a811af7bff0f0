#map = affine_map<() -> (0)>
#map1 = affine_map<() -> (8)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d0, d3, d2)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d1, d2)>
#map6 = affine_map<(d0, d1) -> (d1, d0)>
#map7 = affine_map<(d0, d1) -> (d0 * 2 + d1 floordiv 2)>
#map8 = affine_map<(d0, d1) -> (d1)>
#map9 = affine_map<(d0, d1) -> (d0, d1)>
#map10 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map11 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map12 = affine_map<(d0, d1, d2) -> (d0, d1)>
#set = affine_set<(d0) : (d0 - 6 >= 0, d0 mod 2 == 0)>
"builtin.module"() ({
  "func.func"() <{function_type = (f32) -> f32, no_inline, sym_name = "twice", sym_visibility = "private"}> ({
  ^bb0(%arg21: f32):
    %33 = "arith.addf"(%arg21, %arg21) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    "func.return"(%33) : (f32) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (i1, f32, i8) -> f32, sym_name = "scalars"}> ({
  ^bb0(%arg18: i1, %arg19: f32, %arg20: i8):
    "cf.cond_br"(%arg18, %arg19)[^bb1, ^bb2] <{operandSegmentSizes = array<i32: 1, 1, 0>}> : (i1, f32) -> ()
  ^bb1(%21: f32):  // pred: ^bb0
    %22 = "func.call"(%21) <{callee = @twice}> : (f32) -> f32
    "func.return"(%22) : (f32) -> ()
  ^bb2:  // pred: ^bb0
    %23 = "arith.constant"() <{value = 1.000000e+00 : f32}> : () -> f32
    %24 = "arith.constant"() <{value = 4.000000e+00 : f32}> : () -> f32
    %25 = "arith.extui"(%arg20) : (i8) -> i32
    %26 = "arith.index_castui"(%25) : (i32) -> index
    %27 = "arith.index_cast"(%26) : (index) -> i32
    %28 = "arith.uitofp"(%27) : (i32) -> f32
    %29 = "arith.subf"(%arg19, %23) <{fastmath = #arith.fastmath<nsz>}> : (f32, f32) -> f32
    %30 = "arith.mulf"(%29, %arg19) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    %31 = "arith.divf"(%30, %24) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    %32 = "math.fma"(%31, %23, %28) <{fastmath = #arith.fastmath<none>}> : (f32, f32, f32) -> f32
    "func.return"(%32) : (f32) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<8xf32, strided<[?], offset: ?>>, memref<8xf32>) -> (), sym_name = "buffers"}> ({
  ^bb0(%arg15: memref<8xf32, strided<[?], offset: ?>>, %arg16: memref<8xf32>):
    %17 = "arith.constant"() <{value = 0 : index}> : () -> index
    %18 = "arith.constant"() <{value = 4 : index}> : () -> index
    %19 = "vector.load"(%arg16, %18) <{nontemporal = true}> : (memref<8xf32>, index) -> vector<4xf32>
    "vector.store"(%19, %arg16, %17) : (vector<4xf32>, memref<8xf32>, index) -> ()
    "affine.for"() <{lowerBoundMap = #map, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = #map1}> ({
    ^bb0(%arg17: index):
      "affine.if"(%arg17) <{condition = #set}> ({
        %20 = "memref.load"(%arg15, %arg17) <{nontemporal = true}> : (memref<8xf32, strided<[?], offset: ?>>, index) -> f32
        "memref.store"(%20, %arg16, %arg17) <{nontemporal = true}> : (f32, memref<8xf32>, index) -> ()
        "affine.yield"() : () -> ()
      }, {
      }) : (index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3x4xf32>, tensor<2x4x5xf32>, tensor<2x3x5xf32>) -> (tensor<2x3x5xf32>, tensor<3x5xf32>), sym_name = "products"}> ({
  ^bb0(%arg6: tensor<2x3x4xf32>, %arg7: tensor<2x4x5xf32>, %arg8: tensor<2x3x5xf32>):
    %10 = "linalg.batch_matmul"(%arg6, %arg7, %arg8) <{indexing_maps = [#map2, #map3, #map4], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg12: f32, %arg13: f32, %arg14: f32):
      %15 = "arith.mulf"(%arg12, %arg13) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %16 = "arith.addf"(%arg14, %15) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%16) : (f32) -> ()
    }) : (tensor<2x3x4xf32>, tensor<2x4x5xf32>, tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
    %11 = "tensor.extract_slice"(%arg8) <{operandSegmentSizes = array<i32: 1, 0, 0, 0>, static_offsets = array<i64: 0, 0, 0>, static_sizes = array<i64: 1, 3, 5>, static_strides = array<i64: 1, 1, 1>}> : (tensor<2x3x5xf32>) -> tensor<3x5xf32>
    %12 = "linalg.batch_reduce_matmul"(%arg6, %arg7, %11) <{indexing_maps = [#map2, #map3, #map5], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg9: f32, %arg10: f32, %arg11: f32):
      %13 = "arith.mulf"(%arg9, %arg10) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %14 = "arith.addf"(%arg11, %13) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%14) : (f32) -> ()
    }) : (tensor<2x3x4xf32>, tensor<2x4x5xf32>, tensor<3x5xf32>) -> tensor<3x5xf32>
    "func.return"(%10, %12) : (tensor<2x3x5xf32>, tensor<3x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x2xf32>, tensor<3xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>), sym_name = "maps"}> ({
  ^bb0(%arg0: tensor<2x2xf32>, %arg1: tensor<3xf32>):
    %1 = "arith.constant"() <{value = dense_resource<weights> : tensor<2xf32>}> : () -> tensor<2xf32>
    %2 = "linalg.generic"(%arg0, %arg1, %1, %arg0) <{indexing_maps = [#map6, #map7, #map8, #map9], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 3, 1>}> ({
    ^bb0(%arg2: f32, %arg3: f32, %arg4: f32, %arg5: f32):
      %8 = "arith.mulf"(%arg3, %arg4) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %9 = "arith.addf"(%arg2, %8) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%9) : (f32) -> ()
    }) : (tensor<2x2xf32>, tensor<3xf32>, tensor<2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    %3 = "arith.constant"() <{value = 0 : index}> : () -> index
    %4 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
    %5 = "vector.transfer_read"(%arg0, %3, %3, %4) <{in_bounds = [false, false], operandSegmentSizes = array<i32: 1, 2, 1, 0>, permutation_map = #map9}> : (tensor<2x2xf32>, index, index, f32) -> vector<2x2xf32>
    %6 = "vector.contract"(%5, %5, %5) <{fastmath = #arith.fastmath<none>, indexing_maps = [#map10, #map11, #map12], iterator_types = [#vector.iterator_type<parallel>, #vector.iterator_type<parallel>, #vector.iterator_type<reduction>], kind = #vector.kind<add>}> : (vector<2x2xf32>, vector<2x2xf32>, vector<2x2xf32>) -> vector<2x2xf32>
    %7 = "vector.transfer_write"(%6, %arg0, %3, %3) <{in_bounds = [false, false], operandSegmentSizes = array<i32: 1, 1, 2, 0>, permutation_map = #map9}> : (vector<2x2xf32>, tensor<2x2xf32>, index, index) -> tensor<2x2xf32>
    "func.return"(%2, %7) : (tensor<2x2xf32>, tensor<2x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = () -> tensor<7x15xi1>, sym_name = "mask"}> ({
    %0 = "arith.constant"() <{value = dense<"0x010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000"> : tensor<7x15xi1>}> : () -> tensor<7x15xi1>
    "func.return"(%0) : (tensor<7x15xi1>) -> ()
  }) {unused = f8E4M3FN} : () -> ()
}) : () -> ()

{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F00000040"
    }
  }
#-}
