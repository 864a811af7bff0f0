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
  ^bb0(%arg31: f32):
    %46 = "arith.addf"(%arg31, %arg31) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    "func.return"(%46) : (f32) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (i1, f32, i8) -> f32, sym_name = "scalars"}> ({
  ^bb0(%arg28: i1, %arg29: f32, %arg30: i8):
    "cf.cond_br"(%arg28, %arg29)[^bb1, ^bb2] <{operandSegmentSizes = array<i32: 1, 1, 0>}> : (i1, f32) -> ()
  ^bb1(%34: f32):  // pred: ^bb0
    %35 = "func.call"(%34) <{callee = @twice}> : (f32) -> f32
    "func.return"(%35) : (f32) -> ()
  ^bb2:  // pred: ^bb0
    %36 = "arith.constant"() <{value = 1.000000e+00 : f32}> : () -> f32
    %37 = "arith.constant"() <{value = 4.000000e+00 : f32}> : () -> f32
    %38 = "arith.extui"(%arg30) : (i8) -> i32
    %39 = "arith.index_castui"(%38) : (i32) -> index
    %40 = "arith.index_cast"(%39) : (index) -> i32
    %41 = "arith.uitofp"(%40) : (i32) -> f32
    %42 = "arith.subf"(%arg29, %36) <{fastmath = #arith.fastmath<nsz>}> : (f32, f32) -> f32
    %43 = "arith.mulf"(%42, %arg29) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    %44 = "arith.divf"(%43, %37) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    %45 = "math.fma"(%44, %36, %41) <{fastmath = #arith.fastmath<none>}> : (f32, f32, f32) -> f32
    "func.return"(%45) : (f32) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<8xf32, strided<[?], offset: ?>>, memref<8xf32>) -> (), sym_name = "buffers"}> ({
  ^bb0(%arg25: memref<8xf32, strided<[?], offset: ?>>, %arg26: memref<8xf32>):
    %30 = "arith.constant"() <{value = 0 : index}> : () -> index
    %31 = "arith.constant"() <{value = 4 : index}> : () -> index
    %32 = "vector.load"(%arg26, %31) <{nontemporal = true}> : (memref<8xf32>, index) -> vector<4xf32>
    "vector.store"(%32, %arg26, %30) : (vector<4xf32>, memref<8xf32>, index) -> ()
    "affine.for"() <{lowerBoundMap = #map, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = #map1}> ({
    ^bb0(%arg27: index):
      "affine.if"(%arg27) <{condition = #set}> ({
        %33 = "memref.load"(%arg25, %arg27) <{nontemporal = true}> : (memref<8xf32, strided<[?], offset: ?>>, index) -> f32
        "memref.store"(%33, %arg26, %arg27) <{nontemporal = true}> : (f32, memref<8xf32>, index) -> ()
        "affine.yield"() : () -> ()
      }, {
      }) : (index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3x4xf32>, tensor<2x4x5xf32>, tensor<2x3x5xf32>) -> (tensor<2x3x5xf32>, tensor<3x5xf32>), sym_name = "products"}> ({
  ^bb0(%arg16: tensor<2x3x4xf32>, %arg17: tensor<2x4x5xf32>, %arg18: tensor<2x3x5xf32>):
    %23 = "linalg.batch_matmul"(%arg16, %arg17, %arg18) <{indexing_maps = [#map2, #map3, #map4], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg22: f32, %arg23: f32, %arg24: f32):
      %28 = "arith.mulf"(%arg22, %arg23) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %29 = "arith.addf"(%arg24, %28) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%29) : (f32) -> ()
    }) : (tensor<2x3x4xf32>, tensor<2x4x5xf32>, tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
    %24 = "tensor.extract_slice"(%arg18) <{operandSegmentSizes = array<i32: 1, 0, 0, 0>, static_offsets = array<i64: 0, 0, 0>, static_sizes = array<i64: 1, 3, 5>, static_strides = array<i64: 1, 1, 1>}> : (tensor<2x3x5xf32>) -> tensor<3x5xf32>
    %25 = "linalg.batch_reduce_matmul"(%arg16, %arg17, %24) <{indexing_maps = [#map2, #map3, #map5], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg19: f32, %arg20: f32, %arg21: f32):
      %26 = "arith.mulf"(%arg19, %arg20) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %27 = "arith.addf"(%arg21, %26) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%27) : (f32) -> ()
    }) : (tensor<2x3x4xf32>, tensor<2x4x5xf32>, tensor<3x5xf32>) -> tensor<3x5xf32>
    "func.return"(%23, %25) : (tensor<2x3x5xf32>, tensor<3x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x2xf32>, tensor<3xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>), sym_name = "maps"}> ({
  ^bb0(%arg10: tensor<2x2xf32>, %arg11: tensor<3xf32>):
    %14 = "arith.constant"() <{value = dense_resource<weights> : tensor<2xf32>}> : () -> tensor<2xf32>
    %15 = "linalg.generic"(%arg10, %arg11, %14, %arg10) <{indexing_maps = [#map6, #map7, #map8, #map9], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 3, 1>}> ({
    ^bb0(%arg12: f32, %arg13: f32, %arg14: f32, %arg15: f32):
      %21 = "arith.mulf"(%arg13, %arg14) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %22 = "arith.addf"(%arg12, %21) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%22) : (f32) -> ()
    }) : (tensor<2x2xf32>, tensor<3xf32>, tensor<2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    %16 = "arith.constant"() <{value = 0 : index}> : () -> index
    %17 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
    %18 = "vector.transfer_read"(%arg10, %16, %16, %17) <{in_bounds = [false, false], operandSegmentSizes = array<i32: 1, 2, 1, 0>, permutation_map = #map9}> : (tensor<2x2xf32>, index, index, f32) -> vector<2x2xf32>
    %19 = "vector.contract"(%18, %18, %18) <{fastmath = #arith.fastmath<none>, indexing_maps = [#map10, #map11, #map12], iterator_types = [#vector.iterator_type<parallel>, #vector.iterator_type<parallel>, #vector.iterator_type<reduction>], kind = #vector.kind<add>}> : (vector<2x2xf32>, vector<2x2xf32>, vector<2x2xf32>) -> vector<2x2xf32>
    %20 = "vector.transfer_write"(%19, %arg10, %16, %16) <{in_bounds = [false, false], operandSegmentSizes = array<i32: 1, 1, 2, 0>, permutation_map = #map9}> : (vector<2x2xf32>, tensor<2x2xf32>, index, index) -> tensor<2x2xf32>
    "func.return"(%15, %20) : (tensor<2x2xf32>, tensor<2x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = () -> tensor<7x15xi1>, sym_name = "mask"}> ({
    %13 = "arith.constant"() <{value = dense<"0x010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000010000"> : tensor<7x15xi1>}> : () -> tensor<7x15xi1>
    "func.return"(%13) : (tensor<7x15xi1>) -> ()
  }) {unused = f8E4M3FN} : () -> ()
  "func.func"() <{function_type = (tensor<4xf32>, tensor<4x1xi32>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<2xi32>, tensor<1x2x2xf32>), sym_name = "tm_tensor"}> ({
  ^bb0(%arg0: tensor<4xf32>, %arg1: tensor<4x1xi32>):
    %0 = "arith.constant"() <{value = dense<1.000000e+01> : tensor<f32>}> : () -> tensor<f32>
    %1 = "arith.constant"() <{value = dense<-9.900000e+01> : tensor<2xf32>}> : () -> tensor<2xf32>
    %2 = "arith.constant"() <{value = dense<99> : tensor<2xi32>}> : () -> tensor<2xi32>
    %3:2 = "tm_tensor.scan"(%arg0, %arg0, %0) <{dimension = 0 : i64, inclusive = false, operandSegmentSizes = array<i32: 1, 2>}> ({
    ^bb0(%arg8: f32, %arg9: f32):
      %12 = "arith.addf"(%arg8, %arg9) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "tm_tensor.yield"(%12) : (f32) -> ()
    }) : (tensor<4xf32>, tensor<4xf32>, tensor<f32>) -> (tensor<4xf32>, tensor<f32>)
    %4 = "tm_tensor.scatter"(%arg0, %arg1, %arg0) <{dimension_map = array<i64: 0>, operandSegmentSizes = array<i32: 2, 1>, unique_indices = false}> ({
    ^bb0(%arg6: f32, %arg7: f32):
      %11 = "arith.addf"(%arg6, %arg7) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "tm_tensor.yield"(%11) : (f32) -> ()
    }) : (tensor<4xf32>, tensor<4x1xi32>, tensor<4xf32>) -> tensor<4xf32>
    %5 = "tm_tensor.sort"(%arg0) <{dimension = 0 : i64, operandSegmentSizes = array<i32: 0, 1>}> ({
    ^bb0(%arg4: f32, %arg5: f32):
      %10 = "arith.cmpf"(%arg4, %arg5) <{fastmath = #arith.fastmath<none>, predicate = 5 : i64}> : (f32, f32) -> i1
      "tm_tensor.yield"(%10) : (i1) -> ()
    }) : (tensor<4xf32>) -> tensor<4xf32>
    %6:2 = "tm_tensor.topk"(%arg0, %1, %2) <{dimension = 0 : i64, operandSegmentSizes = array<i32: 1, 2>}> ({
    ^bb0(%arg2: f32, %arg3: f32):
      %9 = "arith.cmpf"(%arg2, %arg3) <{fastmath = #arith.fastmath<none>, predicate = 2 : i64}> : (f32, f32) -> i1
      "tm_tensor.yield"(%9) : (i1) -> ()
    }) : (tensor<4xf32>, tensor<2xf32>, tensor<2xi32>) -> (tensor<2xf32>, tensor<2xi32>)
    %7 = "tensor.expand_shape"(%arg0) <{reassociation = [[0, 1, 2]], static_output_shape = array<i64: 1, 2, 2>}> : (tensor<4xf32>) -> tensor<1x2x2xf32>
    %8 = "tm_tensor.attention"(%7, %7, %7, %7) <{operandSegmentSizes = array<i32: 3, 1>, scale = 0.000000e+00 : f64}> : (tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
    "func.return"(%3#0, %4, %5, %6#1, %8) : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<2xi32>, tensor<1x2x2xf32>) -> ()
  }) : () -> ()
}) : () -> ()

{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F00000040"
    }
  }
#-}
