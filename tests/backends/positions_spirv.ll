target triple = "spirv64-unknown-unknown"

declare spir_func i64 @_Z12get_group_idj(i32)
declare spir_func i64 @_Z12get_local_idj(i32)

define internal i64 @group(i32 %axis) {
  %id = call spir_func i64 @_Z12get_group_idj(i32 %axis)
  ret i64 %id
}

define internal i64 @thread(i32 %axis) {
  %id = call spir_func i64 @_Z12get_local_idj(i32 %axis)
  ret i64 %id
}
