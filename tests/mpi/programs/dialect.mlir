!Strided = memref<?x?xi16, strided<[?, ?], offset: ?>>
!Rows = memref<12x?xi8, strided<[?, 1], offset: ?>>
!Row = memref<?xi8, strided<[1], offset: ?>>

func.func @place() -> (i32, i32) {
  mpi.init
  %world = mpi.comm_world : !mpi.comm
  %rank = mpi.comm_rank(%world) : i32
  %status, %size = mpi.comm_size(%world) : !mpi.retval, i32
  mpi.barrier(%world)
  mpi.finalize
  return %rank, %size : i32, i32
}

func.func @send(%data: !Strided, %to: i32, %tag: i32) {
  %world = mpi.comm_world : !mpi.comm
  mpi.send(%data, %tag, %to, %world) : !Strided, i32, i32
  return
}

func.func @recv(%data: !Strided, %from: i32, %tag: i32) {
  %world = mpi.comm_world : !mpi.comm
  mpi.recv(%data, %tag, %from, %world) : !Strided, i32, i32
  return
}

// The buffer that is sent is dead before the wait, and another is allocated meanwhile.
func.func @ring(%x: memref<?xf64>, %to: i32, %from: i32, %succeeds: i1) -> memref<?xf64> {
  %c0 = arith.constant 0 : index
  %tag = arith.constant 7 : i32
  %world = mpi.comm_world : !mpi.comm
  %n = memref.dim %x, %c0 : memref<?xf64>
  %square = memref.alloc(%n) : memref<?xf64>
  linalg.mul ins(%x, %x : memref<?xf64>, memref<?xf64>) outs(%square : memref<?xf64>)
  %got = memref.alloc(%n) : memref<?xf64>
  %receiving = mpi.irecv(%got, %tag, %from, %world) : memref<?xf64>, i32, i32 -> !mpi.request
  %sending = mpi.isend(%square, %tag, %to, %world) : memref<?xf64>, i32, i32 -> !mpi.request
  cf.assert %succeeds, "gave up"
  %result = memref.alloc(%n) : memref<?xf64>
  linalg.add ins(%x, %x : memref<?xf64>, memref<?xf64>) outs(%result : memref<?xf64>)
  mpi.wait(%sending) : !mpi.request
  mpi.wait(%receiving) : !mpi.request
  linalg.add ins(%result, %got : memref<?xf64>, memref<?xf64>) outs(%result : memref<?xf64>)
  return %result : memref<?xf64>
}

func.func @sum_by_color(%x: memref<?xf32, strided<[?], offset: ?>>, %color: i32, %key: i32) -> i32 {
  %world = mpi.comm_world : !mpi.comm
  %part = mpi.comm_split(%world, %color, %key) : !mpi.comm
  mpi.allreduce(%x, %x, MPI_SUM, %part) : memref<?xf32, strided<[?], offset: ?>>, memref<?xf32, strided<[?], offset: ?>>
  %rank = mpi.comm_rank(%part) : i32
  return %rank : i32
}

func.func @split(%all: !mpi.comm, %color: i32) -> !mpi.comm {
  %part = mpi.comm_split(%all, %color, %color) : !mpi.comm
  return %part : !mpi.comm
}

func.func @try_send(%data: memref<1xi32>, %to: i32, %tag: i32) -> (i1, i1, i1) {
  %world = mpi.comm_world : !mpi.comm
  %status = mpi.send(%data, %tag, %to, %world) : memref<1xi32>, i32, i32 -> !mpi.retval
  %class = mpi.error_class %status : !mpi.retval
  %succeeded = mpi.retval_check %status = <MPI_SUCCESS> : i1
  %bad_rank = mpi.retval_check %class = <MPI_ERR_RANK> : i1
  %bad_tag = mpi.retval_check %status = <MPI_ERR_TAG> : i1
  return %succeeded, %bad_rank, %bad_tag : i1, i1, i1
}

func.func @reduce_integers(%x: memref<?xi8>, %out: !Rows) {
  %c0 = arith.constant 0 : index
  %world = mpi.comm_world : !mpi.comm
  %n = memref.dim %x, %c0 : memref<?xi8>
  %row0 = memref.subview %out[0, 0] [1, %n] [1, 1] : !Rows to !Row
  mpi.allreduce(%x, %row0, MPI_MAX, %world) : memref<?xi8>, !Row
  %row1 = memref.subview %out[1, 0] [1, %n] [1, 1] : !Rows to !Row
  mpi.allreduce(%x, %row1, MPI_MIN, %world) : memref<?xi8>, !Row
  %row2 = memref.subview %out[2, 0] [1, %n] [1, 1] : !Rows to !Row
  mpi.allreduce(%x, %row2, MPI_SUM, %world) : memref<?xi8>, !Row
  %row3 = memref.subview %out[3, 0] [1, %n] [1, 1] : !Rows to !Row
  mpi.allreduce(%x, %row3, MPI_PROD, %world) : memref<?xi8>, !Row
  %row4 = memref.subview %out[4, 0] [1, %n] [1, 1] : !Rows to !Row
  mpi.allreduce(%x, %row4, MPI_LAND, %world) : memref<?xi8>, !Row
  %row5 = memref.subview %out[5, 0] [1, %n] [1, 1] : !Rows to !Row
  mpi.allreduce(%x, %row5, MPI_BAND, %world) : memref<?xi8>, !Row
  %row6 = memref.subview %out[6, 0] [1, %n] [1, 1] : !Rows to !Row
  mpi.allreduce(%x, %row6, MPI_LOR, %world) : memref<?xi8>, !Row
  %row7 = memref.subview %out[7, 0] [1, %n] [1, 1] : !Rows to !Row
  mpi.allreduce(%x, %row7, MPI_BOR, %world) : memref<?xi8>, !Row
  %row8 = memref.subview %out[8, 0] [1, %n] [1, 1] : !Rows to !Row
  mpi.allreduce(%x, %row8, MPI_LXOR, %world) : memref<?xi8>, !Row
  %row9 = memref.subview %out[9, 0] [1, %n] [1, 1] : !Rows to !Row
  mpi.allreduce(%x, %row9, MPI_BXOR, %world) : memref<?xi8>, !Row
  %row10 = memref.subview %out[10, 0] [1, %n] [1, 1] : !Rows to !Row
  mpi.allreduce(%x, %row10, MPI_MINLOC, %world) : memref<?xi8>, !Row
  %row11 = memref.subview %out[11, 0] [1, %n] [1, 1] : !Rows to !Row
  mpi.allreduce(%x, %row11, MPI_MAXLOC, %world) : memref<?xi8>, !Row
  return
}

func.func @reduce_in_place(
    %bool: memref<2x5xi1>,
    %uint64: memref<2x5xui64>,
    %int32: memref<2x5xi32>,
    %float16: memref<2x5xf16>,
    %bfloat16: memref<2x5xbf16>,
    %float64: memref<2x5xf64>,
    %complex64: memref<2x5xcomplex<f32>>) {
  %world = mpi.comm_world : !mpi.comm
  %bool_0 = memref.subview %bool[0, 0] [1, 5] [1, 1] : memref<2x5xi1> to memref<5xi1, strided<[1], offset: 0>>
  mpi.allreduce(%bool_0, %bool_0, MPI_LOR, %world) : memref<5xi1, strided<[1], offset: 0>>, memref<5xi1, strided<[1], offset: 0>>
  %bool_1 = memref.subview %bool[1, 0] [1, 5] [1, 1] : memref<2x5xi1> to memref<5xi1, strided<[1], offset: 5>>
  mpi.allreduce(%bool_1, %bool_1, MPI_LXOR, %world) : memref<5xi1, strided<[1], offset: 5>>, memref<5xi1, strided<[1], offset: 5>>
  %uint64_0 = memref.subview %uint64[0, 0] [1, 5] [1, 1] : memref<2x5xui64> to memref<5xui64, strided<[1], offset: 0>>
  mpi.allreduce(%uint64_0, %uint64_0, MPI_SUM, %world) : memref<5xui64, strided<[1], offset: 0>>, memref<5xui64, strided<[1], offset: 0>>
  %uint64_1 = memref.subview %uint64[1, 0] [1, 5] [1, 1] : memref<2x5xui64> to memref<5xui64, strided<[1], offset: 5>>
  mpi.allreduce(%uint64_1, %uint64_1, MPI_MAX, %world) : memref<5xui64, strided<[1], offset: 5>>, memref<5xui64, strided<[1], offset: 5>>
  %int32_0 = memref.subview %int32[0, 0] [1, 5] [1, 1] : memref<2x5xi32> to memref<5xi32, strided<[1], offset: 0>>
  mpi.allreduce(%int32_0, %int32_0, MPI_SUM, %world) : memref<5xi32, strided<[1], offset: 0>>, memref<5xi32, strided<[1], offset: 0>>
  %int32_1 = memref.subview %int32[1, 0] [1, 5] [1, 1] : memref<2x5xi32> to memref<5xi32, strided<[1], offset: 5>>
  mpi.allreduce(%int32_1, %int32_1, MPI_MAX, %world) : memref<5xi32, strided<[1], offset: 5>>, memref<5xi32, strided<[1], offset: 5>>
  %float16_0 = memref.subview %float16[0, 0] [1, 5] [1, 1] : memref<2x5xf16> to memref<5xf16, strided<[1], offset: 0>>
  mpi.allreduce(%float16_0, %float16_0, MPI_SUM, %world) : memref<5xf16, strided<[1], offset: 0>>, memref<5xf16, strided<[1], offset: 0>>
  %float16_1 = memref.subview %float16[1, 0] [1, 5] [1, 1] : memref<2x5xf16> to memref<5xf16, strided<[1], offset: 5>>
  mpi.allreduce(%float16_1, %float16_1, MPI_MAX, %world) : memref<5xf16, strided<[1], offset: 5>>, memref<5xf16, strided<[1], offset: 5>>
  %bfloat16_0 = memref.subview %bfloat16[0, 0] [1, 5] [1, 1] : memref<2x5xbf16> to memref<5xbf16, strided<[1], offset: 0>>
  mpi.allreduce(%bfloat16_0, %bfloat16_0, MPI_SUM, %world) : memref<5xbf16, strided<[1], offset: 0>>, memref<5xbf16, strided<[1], offset: 0>>
  %bfloat16_1 = memref.subview %bfloat16[1, 0] [1, 5] [1, 1] : memref<2x5xbf16> to memref<5xbf16, strided<[1], offset: 5>>
  mpi.allreduce(%bfloat16_1, %bfloat16_1, MPI_MAX, %world) : memref<5xbf16, strided<[1], offset: 5>>, memref<5xbf16, strided<[1], offset: 5>>
  %float64_0 = memref.subview %float64[0, 0] [1, 5] [1, 1] : memref<2x5xf64> to memref<5xf64, strided<[1], offset: 0>>
  mpi.allreduce(%float64_0, %float64_0, MPI_SUM, %world) : memref<5xf64, strided<[1], offset: 0>>, memref<5xf64, strided<[1], offset: 0>>
  %float64_1 = memref.subview %float64[1, 0] [1, 5] [1, 1] : memref<2x5xf64> to memref<5xf64, strided<[1], offset: 5>>
  mpi.allreduce(%float64_1, %float64_1, MPI_MAX, %world) : memref<5xf64, strided<[1], offset: 5>>, memref<5xf64, strided<[1], offset: 5>>
  %complex64_0 = memref.subview %complex64[0, 0] [1, 5] [1, 1] : memref<2x5xcomplex<f32>> to memref<5xcomplex<f32>, strided<[1], offset: 0>>
  mpi.allreduce(%complex64_0, %complex64_0, MPI_SUM, %world) : memref<5xcomplex<f32>, strided<[1], offset: 0>>, memref<5xcomplex<f32>, strided<[1], offset: 0>>
  %complex64_1 = memref.subview %complex64[1, 0] [1, 5] [1, 1] : memref<2x5xcomplex<f32>> to memref<5xcomplex<f32>, strided<[1], offset: 5>>
  mpi.allreduce(%complex64_1, %complex64_1, MPI_PROD, %world) : memref<5xcomplex<f32>, strided<[1], offset: 5>>, memref<5xcomplex<f32>, strided<[1], offset: 5>>
  return
}

func.func @alone(%x: i32) -> i32 {
  return %x : i32
}
