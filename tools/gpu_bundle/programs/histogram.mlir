// A kernel written by hand: atomics in both memories, a reduction over the workgroup, a last
// subgroup that is not full, and more workgroup memory than NVIDIA gives without being asked.
!bins = memref<15000xi32, #gpu.address_space<workgroup>>

func.func @main(%keys: memref<5x200xi32>, %counts: memref<10xi32>, %largest: memref<5xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %groups = arith.constant 5 : index
  %threads = arith.constant 200 : index
  gpu.launch blocks(%group, %by, %bz) in (%gx = %groups, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %kinds = arith.constant 10 : index
    %apart = arith.constant 1666 : index
    %bins = memref.alloc() : !bins
    %ownsBin = arith.cmpi ult, %t, %kinds : index
    %ownBin = arith.muli %t, %apart : index
    scf.if %ownsBin {
      memref.store %zero, %bins[%ownBin] : !bins
    }
    gpu.barrier

    %key = memref.load %keys[%group, %t] : memref<5x200xi32>
    %number = arith.index_castui %key : i32 to index
    %kind = arith.remui %number, %kinds : index
    %bin = arith.muli %kind, %apart : index
    %before = memref.atomic_rmw addi %one, %bins[%bin] : (i32, !bins) -> i32
    %most = gpu.all_reduce maxsi %key uniform {} : (i32) -> i32
    gpu.barrier

    scf.if %ownsBin {
      %count = memref.load %bins[%ownBin] : !bins
      %others = memref.atomic_rmw addi %count, %counts[%t] : (i32, memref<10xi32>) -> i32
      memref.store %most, %largest[%group] : memref<5xi32>
    }
    gpu.terminator
  }
  return
}
