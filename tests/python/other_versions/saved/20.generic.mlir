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
  ^bb0(%arg58: f32):
    %74 = "arith.addf"(%arg58, %arg58) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    "func.return"(%74) : (f32) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (i1, f32, i8) -> f32, sym_name = "scalars"}> ({
  ^bb0(%arg55: i1, %arg56: f32, %arg57: i8):
    "cf.cond_br"(%arg55, %arg56)[^bb1, ^bb2] <{operandSegmentSizes = array<i32: 1, 1, 0>}> : (i1, f32) -> ()
  ^bb1(%62: f32):  // pred: ^bb0
    %63 = "func.call"(%62) <{callee = @twice}> : (f32) -> f32
    "func.return"(%63) : (f32) -> ()
  ^bb2:  // pred: ^bb0
    %64 = "arith.constant"() <{value = 1.000000e+00 : f32}> : () -> f32
    %65 = "arith.constant"() <{value = 4.000000e+00 : f32}> : () -> f32
    %66 = "arith.extui"(%arg57) : (i8) -> i32
    %67 = "arith.index_castui"(%66) : (i32) -> index
    %68 = "arith.index_cast"(%67) : (index) -> i32
    %69 = "arith.uitofp"(%68) : (i32) -> f32
    %70 = "arith.subf"(%arg56, %64) <{fastmath = #arith.fastmath<nsz>}> : (f32, f32) -> f32
    %71 = "arith.mulf"(%70, %arg56) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    %72 = "arith.divf"(%71, %65) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    %73 = "math.fma"(%72, %64, %69) <{fastmath = #arith.fastmath<none>}> : (f32, f32, f32) -> f32
    "func.return"(%73) : (f32) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<8xf32, strided<[?], offset: ?>>, memref<8xf32>) -> (), sym_name = "buffers"}> ({
  ^bb0(%arg52: memref<8xf32, strided<[?], offset: ?>>, %arg53: memref<8xf32>):
    %58 = "arith.constant"() <{value = 0 : index}> : () -> index
    %59 = "arith.constant"() <{value = 4 : index}> : () -> index
    %60 = "vector.load"(%arg53, %59) <{nontemporal = true}> : (memref<8xf32>, index) -> vector<4xf32>
    "vector.store"(%60, %arg53, %58) : (vector<4xf32>, memref<8xf32>, index) -> ()
    "affine.for"() <{lowerBoundMap = #map, operandSegmentSizes = array<i32: 0, 0, 0>, step = 1 : index, upperBoundMap = #map1}> ({
    ^bb0(%arg54: index):
      "affine.if"(%arg54) <{condition = #set}> ({
        %61 = "memref.load"(%arg52, %arg54) <{nontemporal = true}> : (memref<8xf32, strided<[?], offset: ?>>, index) -> f32
        "memref.store"(%61, %arg53, %arg54) <{nontemporal = true}> : (f32, memref<8xf32>, index) -> ()
        "affine.yield"() : () -> ()
      }, {
      }) : (index) -> ()
      "affine.yield"() : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x3x4xf32>, tensor<2x4x5xf32>, tensor<2x3x5xf32>) -> (tensor<2x3x5xf32>, tensor<3x5xf32>), sym_name = "products"}> ({
  ^bb0(%arg43: tensor<2x3x4xf32>, %arg44: tensor<2x4x5xf32>, %arg45: tensor<2x3x5xf32>):
    %51 = "linalg.batch_matmul"(%arg43, %arg44, %arg45) <{operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg49: f32, %arg50: f32, %arg51: f32):
      %56 = "arith.mulf"(%arg49, %arg50) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %57 = "arith.addf"(%arg51, %56) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%57) : (f32) -> ()
    }) {linalg.memoized_indexing_maps = [#map2, #map3, #map4]} : (tensor<2x3x4xf32>, tensor<2x4x5xf32>, tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
    %52 = "tensor.extract_slice"(%arg45) <{operandSegmentSizes = array<i32: 1, 0, 0, 0>, static_offsets = array<i64: 0, 0, 0>, static_sizes = array<i64: 1, 3, 5>, static_strides = array<i64: 1, 1, 1>}> : (tensor<2x3x5xf32>) -> tensor<3x5xf32>
    %53 = "linalg.batch_reduce_matmul"(%arg43, %arg44, %52) <{operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg46: f32, %arg47: f32, %arg48: f32):
      %54 = "arith.mulf"(%arg46, %arg47) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %55 = "arith.addf"(%arg48, %54) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%55) : (f32) -> ()
    }) {linalg.memoized_indexing_maps = [#map2, #map3, #map5]} : (tensor<2x3x4xf32>, tensor<2x4x5xf32>, tensor<3x5xf32>) -> tensor<3x5xf32>
    "func.return"(%51, %53) : (tensor<2x3x5xf32>, tensor<3x5xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<2x2xf32>, tensor<3xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>), sym_name = "maps"}> ({
  ^bb0(%arg37: tensor<2x2xf32>, %arg38: tensor<3xf32>):
    %42 = "arith.constant"() <{value = dense_resource<weights> : tensor<2xf32>}> : () -> tensor<2xf32>
    %43 = "linalg.generic"(%arg37, %arg38, %42, %arg37) <{indexing_maps = [#map6, #map7, #map8, #map9], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 3, 1>}> ({
    ^bb0(%arg39: f32, %arg40: f32, %arg41: f32, %arg42: f32):
      %49 = "arith.mulf"(%arg40, %arg41) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %50 = "arith.addf"(%arg39, %49) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%50) : (f32) -> ()
    }) : (tensor<2x2xf32>, tensor<3xf32>, tensor<2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    %44 = "arith.constant"() <{value = 0 : index}> : () -> index
    %45 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
    %46 = "vector.transfer_read"(%arg37, %44, %44, %45) <{in_bounds = [false, false], operandSegmentSizes = array<i32: 1, 2, 1, 0>, permutation_map = #map9}> : (tensor<2x2xf32>, index, index, f32) -> vector<2x2xf32>
    %47 = "vector.contract"(%46, %46, %46) <{indexing_maps = [#map10, #map11, #map12], iterator_types = [#vector.iterator_type<parallel>, #vector.iterator_type<parallel>, #vector.iterator_type<reduction>], kind = #vector.kind<add>}> : (vector<2x2xf32>, vector<2x2xf32>, vector<2x2xf32>) -> vector<2x2xf32>
    %48 = "vector.transfer_write"(%47, %arg37, %44, %44) <{in_bounds = [false, false], operandSegmentSizes = array<i32: 1, 1, 2, 0>, permutation_map = #map9}> : (vector<2x2xf32>, tensor<2x2xf32>, index, index) -> tensor<2x2xf32>
    "func.return"(%43, %48) : (tensor<2x2xf32>, tensor<2x2xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = () -> tensor<7x15xi1>, sym_name = "mask"}> ({
    %41 = "arith.constant"() <{value = dense<"0x4992244992244992244992244900"> : tensor<7x15xi1>}> : () -> tensor<7x15xi1>
    "func.return"(%41) : (tensor<7x15xi1>) -> ()
  }) {unused = f8E4M3FN} : () -> ()
  "func.func"() <{function_type = (tensor<4xi32>, tensor<4xf32>, f32) -> (tensor<4xf32>, tensor<4xf32>), sym_name = "elemwise"}> ({
  ^bb0(%arg26: tensor<4xi32>, %arg27: tensor<4xf32>, %arg28: f32):
    %34 = "linalg.elemwise_unary"(%arg26, %arg27) <{fun = #linalg.unary_fn<abs>, operandSegmentSizes = array<i32: 1, 1>}> ({
    ^bb0(%arg35: i32, %arg36: f32):
      %39 = "arith.sitofp"(%arg35) : (i32) -> f32
      %40 = "math.absf"(%39) <{fastmath = #arith.fastmath<none>}> : (f32) -> f32
      "linalg.yield"(%40) : (f32) -> ()
    }) : (tensor<4xi32>, tensor<4xf32>) -> tensor<4xf32>
    %35 = "linalg.elemwise_binary"(%arg27, %arg28, %arg27) <{fun = #linalg.binary_fn<max_signed>, operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg32: f32, %arg33: f32, %arg34: f32):
      %38 = "arith.maximumf"(%arg32, %arg33) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%38) : (f32) -> ()
    }) : (tensor<4xf32>, f32, tensor<4xf32>) -> tensor<4xf32>
    %36 = "linalg.elemwise_binary"(%35, %arg27, %arg27) <{operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg29: f32, %arg30: f32, %arg31: f32):
      %37 = "arith.addf"(%arg29, %arg30) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%37) : (f32) -> ()
    }) : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    "func.return"(%34, %36) : (tensor<4xf32>, tensor<4xf32>) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (tensor<6xf32>) -> (tensor<2x4xf32>, tensor<6xf32>, f32), sym_name = "relayout"}> ({
  ^bb0(%arg25: tensor<6xf32>):
    %26 = "arith.constant"() <{value = 1 : index}> : () -> index
    %27 = "arith.constant"() <{value = -1.000000e+00 : f32}> : () -> f32
    %28 = "tensor.empty"() : () -> tensor<2x4xf32>
    %29 = "tensor.empty"() : () -> tensor<6xf32>
    %30 = "tensor.pack"(%arg25, %28, %27) <{inner_dims_pos = array<i64: 0>, operandSegmentSizes = array<i32: 1, 1, 1, 0>, static_inner_tiles = array<i64: 4>}> : (tensor<6xf32>, tensor<2x4xf32>, f32) -> tensor<2x4xf32>
    %31 = "tensor.unpack"(%30, %29) <{inner_dims_pos = array<i64: 0>, outer_dims_perm = array<i64: 0>, static_inner_tiles = array<i64: 4>}> : (tensor<2x4xf32>, tensor<6xf32>) -> tensor<6xf32>
    %32 = "bufferization.to_memref"(%arg25) <{read_only}> : (tensor<6xf32>) -> memref<6xf32>
    %33 = "memref.load"(%32, %26) : (memref<6xf32>, index) -> f32
    "func.return"(%30, %31, %33) : (tensor<2x4xf32>, tensor<6xf32>, f32) -> ()
  }) : () -> ()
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

