; values[id] += amount, with no bounds check.
target triple = "spirv64-unknown-unknown"

declare spir_func i64 @_Z13get_global_idj(i32)

define spir_kernel void @add(ptr addrspace(1) %values, i32 %amount) {
  %id = call spir_func i64 @_Z13get_global_idj(i32 0)
  %address = getelementptr i32, ptr addrspace(1) %values, i64 %id
  %old = load i32, ptr addrspace(1) %address
  %new = add i32 %old, %amount
  store i32 %new, ptr addrspace(1) %address
  ret void
}
