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
#map13 = affine_map<(d0, d1, d2) -> (d2, d0)>
#map14 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map15 = affine_map<(d0, d1, d2, d3) -> (d0, d3, d1)>
#map16 = affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>
#set = affine_set<(d0) : (d0 - 6 >= 0, d0 mod 2 == 0)>
"builtin.module"() ({
  "func.func"() <{function_type = (f32) -> f32, no_inline, sym_name = "twice", sym_visibility = "private"}> ({
  ^bb0(%arg46: f32):
    %59 = "arith.addf"(%arg46, %arg46) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    "func.return"(%59) : (f32) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (i1, f32, i8) -> f32, sym_name = "scalars"}> ({
  ^bb0(%arg43: i1, %arg44: f32, %arg45: i8):
    "cf.cond_br"(%arg43, %arg44)[^bb1, ^bb2] <{operandSegmentSizes = array<i32: 1, 1, 0>}> : (i1, f32) -> ()
  ^bb1(%47: f32):  // pred: ^bb0
    %48 = "func.call"(%47) <{callee = @twice}> : (f32) -> f32
    "func.return"(%48) : (f32) -> ()
  ^bb2:  // pred: ^bb0
    %49 = "arith.constant"() <{value = 1.000000e+00 : f32}> : () -> f32
    %50 = "arith.constant"() <{value = 4.000000e+00 : f32}> : () -> f32
    %51 = "arith.extui"(%arg45) : (i8) -> i32
    %52 = "arith.index_castui"(%51) : (i32) -> index
    %53 = "arith.index_cast"(%52) : (index) -> i32
    %54 = "arith.uitofp"(%53) : (i32) -> f32
    %55 = "arith.subf"(%arg44, %49) <{fastmath = #arith.fastmath<nsz>}> : (f32, f32) -> f32
    %56 = "arith.mulf"(%55, %arg44) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    %57 = "arith.divf"(%56, %50) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    %58 = "math.fma"(%57, %49, %54) <{fastmath = #arith.fastmath<none>}> : (f32, f32, f32) -> f32
    "func.return"(%58) : (f32) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<8xf32, strided<[?], offset: ?>>, memref<8xf32>) -> (), sym_name = "buffers"}> ({
  ^bb0(%arg40: memref<8xf32, strided<[?], offset: ?>>, %arg41: memref<8xf32>):
    %43 = "arith.constant"() <{value = 0 : index}> : () -> index
    %44 = "arith.constant"() <{value = 4 : index}> : () -> index
    %45 = "vector.load"(%arg41, %44) <{nontemporal = true}> : (memref<8xf32>, index) -> vector<4xf32>
    "vector.store"(%45, %arg41, %43) : (vector<4xf32>, memref<8xf32>, index) -> ()
    "affine.for"() <{lowerBoundMap = #map, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = #map1}> ({
    ^bb0(%arg42: index):
      "affine.if"(%arg42) <{condition = #set}> ({
        %46 = "memref.load"(%arg40, %arg42) <{nontemporal = true}> : (memref<8xf32, strided<[?], offset: ?>>, index) -> f32
        "memref.store"(%46, %arg41, %arg42) <{nontemporal = true}> : (f32, memref<8xf32>, index) -> ()
        "affine.yield"() : () -> ()
      }, {
      }) : (index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3x4xf32>, tensor<2x4x5xf32>, tensor<2x3x5xf32>) -> (tensor<2x3x5xf32>, tensor<3x5xf32>), sym_name = "products"}> ({
  ^bb0(%arg31: tensor<2x3x4xf32>, %arg32: tensor<2x4x5xf32>, %arg33: tensor<2x3x5xf32>):
    %36 = "linalg.batch_matmul"(%arg31, %arg32, %arg33) <{indexing_maps = [#map2, #map3, #map4], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg37: f32, %arg38: f32, %arg39: f32):
      %41 = "arith.mulf"(%arg37, %arg38) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %42 = "arith.addf"(%arg39, %41) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%42) : (f32) -> ()
    }) : (tensor<2x3x4xf32>, tensor<2x4x5xf32>, tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
    %37 = "tensor.extract_slice"(%arg33) <{operandSegmentSizes = array<i32: 1, 0, 0, 0>, static_offsets = array<i64: 0, 0, 0>, static_sizes = array<i64: 1, 3, 5>, static_strides = array<i64: 1, 1, 1>}> : (tensor<2x3x5xf32>) -> tensor<3x5xf32>
    %38 = "linalg.batch_reduce_matmul"(%arg31, %arg32, %37) <{indexing_maps = [#map2, #map3, #map5], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg34: f32, %arg35: f32, %arg36: f32):
      %39 = "arith.mulf"(%arg34, %arg35) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %40 = "arith.addf"(%arg36, %39) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%40) : (f32) -> ()
    }) : (tensor<2x3x4xf32>, tensor<2x4x5xf32>, tensor<3x5xf32>) -> tensor<3x5xf32>
    "func.return"(%36, %38) : (tensor<2x3x5xf32>, tensor<3x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x2xf32>, tensor<3xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>), sym_name = "maps"}> ({
  ^bb0(%arg25: tensor<2x2xf32>, %arg26: tensor<3xf32>):
    %27 = "arith.constant"() <{value = dense_resource<weights> : tensor<2xf32>}> : () -> tensor<2xf32>
    %28 = "linalg.generic"(%arg25, %arg26, %27, %arg25) <{indexing_maps = [#map6, #map7, #map8, #map9], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 3, 1>}> ({
    ^bb0(%arg27: f32, %arg28: f32, %arg29: f32, %arg30: f32):
      %34 = "arith.mulf"(%arg28, %arg29) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %35 = "arith.addf"(%arg27, %34) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%35) : (f32) -> ()
    }) : (tensor<2x2xf32>, tensor<3xf32>, tensor<2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    %29 = "arith.constant"() <{value = 0 : index}> : () -> index
    %30 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
    %31 = "vector.transfer_read"(%arg25, %29, %29, %30) <{in_bounds = [false, false], operandSegmentSizes = array<i32: 1, 2, 1, 0>, permutation_map = #map9}> : (tensor<2x2xf32>, index, index, f32) -> vector<2x2xf32>
    %32 = "vector.contract"(%31, %31, %31) <{indexing_maps = [#map10, #map11, #map12], iterator_types = [#vector.iterator_type<parallel>, #vector.iterator_type<parallel>, #vector.iterator_type<reduction>], kind = #vector.kind<add>}> : (vector<2x2xf32>, vector<2x2xf32>, vector<2x2xf32>) -> vector<2x2xf32>
    %33 = "vector.transfer_write"(%32, %arg25, %29, %29) <{in_bounds = [false, false], operandSegmentSizes = array<i32: 1, 1, 2, 0>, permutation_map = #map9}> : (vector<2x2xf32>, tensor<2x2xf32>, index, index) -> tensor<2x2xf32>
    "func.return"(%28, %33) : (tensor<2x2xf32>, tensor<2x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = () -> tensor<7x15xi1>, sym_name = "mask"}> ({
    %26 = "arith.constant"() <{value = dense<"0x4992244992244992244992244900"> : tensor<7x15xi1>}> : () -> tensor<7x15xi1>
    "func.return"(%26) : (tensor<7x15xi1>) -> ()
  }) {unused = f8E4M3FN} : () -> ()
  "func.func"() <{function_type = (tensor<4x3xi8>, tensor<3x4xi8>, tensor<3x3xi32>) -> (tensor<3x3xi32>, tensor<3x3xi32>), sym_name = "transposed"}> ({
  ^bb0(%arg16: tensor<4x3xi8>, %arg17: tensor<3x4xi8>, %arg18: tensor<3x3xi32>):
    %16 = "linalg.matmul_transpose_a"(%arg16, %arg16, %arg18) <{operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg22: i8, %arg23: i8, %arg24: i32):
      %22 = "arith.extsi"(%arg22) : (i8) -> i32
      %23 = "arith.extsi"(%arg23) : (i8) -> i32
      %24 = "arith.muli"(%22, %23) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %25 = "arith.addi"(%arg24, %24) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      "linalg.yield"(%25) : (i32) -> ()
    }) {linalg.memoized_indexing_maps = [#map13, #map11, #map12]} : (tensor<4x3xi8>, tensor<4x3xi8>, tensor<3x3xi32>) -> tensor<3x3xi32>
    %17 = "linalg.matmul_transpose_b"(%arg17, %arg17, %arg18) <{cast = #linalg.type_fn<cast_unsigned>, operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg19: i8, %arg20: i8, %arg21: i32):
      %18 = "arith.extui"(%arg19) : (i8) -> i32
      %19 = "arith.extui"(%arg20) : (i8) -> i32
      %20 = "arith.muli"(%18, %19) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %21 = "arith.addi"(%arg21, %20) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      "linalg.yield"(%21) : (i32) -> ()
    }) {linalg.memoized_indexing_maps = [#map10, #map14, #map12]} : (tensor<3x4xi8>, tensor<3x4xi8>, tensor<3x3xi32>) -> tensor<3x3xi32>
    "func.return"(%16, %17) : (tensor<3x3xi32>, tensor<3x3xi32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<2x4x3xf32>, memref<2x3x3xf32>, memref<2x4x4xf32>) -> (), sym_name = "batches"}> ({
  ^bb0(%arg7: memref<2x4x3xf32>, %arg8: memref<2x3x3xf32>, %arg9: memref<2x4x4xf32>):
    "linalg.batch_matmul_transpose_a"(%arg7, %arg7, %arg8) <{operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg13: f32, %arg14: f32, %arg15: f32):
      %14 = "arith.mulf"(%arg13, %arg14) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %15 = "arith.addf"(%arg15, %14) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%15) : (f32) -> ()
    }) {linalg.memoized_indexing_maps = [#map15, #map3, #map4]} : (memref<2x4x3xf32>, memref<2x4x3xf32>, memref<2x3x3xf32>) -> ()
    "linalg.batch_matmul_transpose_b"(%arg7, %arg7, %arg9) <{operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg10: f32, %arg11: f32, %arg12: f32):
      %12 = "arith.mulf"(%arg10, %arg11) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %13 = "arith.addf"(%arg12, %12) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%13) : (f32) -> ()
    }) {linalg.memoized_indexing_maps = [#map2, #map16, #map4]} : (memref<2x4x3xf32>, memref<2x4x3xf32>, memref<2x4x4xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>, sym_name = "map"}> ({
  ^bb0(%arg3: tensor<4xf32>, %arg4: tensor<4xf32>):
    %9 = "linalg.map"(%arg3, %arg4, %arg3) ({
    ^bb0(%arg5: f32, %arg6: f32):
      %10 = "arith.mulf"(%arg5, %arg5) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %11 = "arith.subf"(%10, %arg6) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%11) : (f32) -> ()
    }) : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    "func.return"(%9) : (tensor<4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<4xf32>, i32, index) -> (), sym_name = "lanes"}> ({
  ^bb0(%arg0: memref<4xf32>, %arg1: i32, %arg2: index):
    %0 = "arith.constant"() <{value = 0 : index}> : () -> index
    %1 = "arith.constant"() <{value = dense<9.000000e+00> : vector<f32>}> : () -> vector<f32>
    %2 = "vector.load"(%arg0, %0) : (memref<4xf32>, index) -> vector<4xf32>
    %3 = "vector.extractelement"(%2, %arg1) : (vector<4xf32>, i32) -> f32
    %4 = "vector.extractelement"(%1) : (vector<f32>) -> f32
    %5 = "vector.splat"(%3) : (f32) -> vector<4xf32>
    %6 = "vector.insertelement"(%4, %5, %arg2) : (f32, vector<4xf32>, index) -> vector<4xf32>
    %7 = "vector.flat_transpose"(%6) <{columns = 2 : i32, rows = 2 : i32}> : (vector<4xf32>) -> vector<4xf32>
    %8 = "vector.matrix_multiply"(%7, %6) <{lhs_columns = 2 : i32, lhs_rows = 2 : i32, rhs_columns = 2 : i32}> : (vector<4xf32>, vector<4xf32>) -> vector<4xf32>
    "vector.store"(%8, %arg0, %0) : (vector<4xf32>, memref<4xf32>, index) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F00000040"
    }
  }
#-}

