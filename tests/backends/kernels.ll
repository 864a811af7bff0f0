; The build adds the calling convention, and @group and @thread from positions_<format>.ll.

; out[i] = in[i] * scale + offset, in workgroups of 64.
define void @affine(ptr addrspace(1) %out, i32 %scale, ptr addrspace(1) %in, i64 %offset) {
  %group = call i64 @group(i32 0)
  %thread = call i64 @thread(i32 0)
  %first = mul i64 %group, 64
  %i = add i64 %first, %thread
  %from = getelementptr i64, ptr addrspace(1) %in, i64 %i
  %value = load i64, ptr addrspace(1) %from
  %factor = sext i32 %scale to i64
  %product = mul i64 %value, %factor
  %sum = add i64 %product, %offset
  %to = getelementptr i64, ptr addrspace(1) %out, i64 %i
  store i64 %sum, ptr addrspace(1) %to
  ret void
}

; Sets out[i] to 1, where the digits of i in base 4 are the workgroup's x, y, z and the thread's.
define void @mark(ptr addrspace(1) %unused, ptr addrspace(1) %out) {
  %digit0 = call i64 @group(i32 0)
  %digit1 = call i64 @group(i32 1)
  %shifted1 = shl i64 %digit0, 2
  %i1 = add i64 %shifted1, %digit1
  %digit2 = call i64 @group(i32 2)
  %shifted2 = shl i64 %i1, 2
  %i2 = add i64 %shifted2, %digit2
  %digit3 = call i64 @thread(i32 0)
  %shifted3 = shl i64 %i2, 2
  %i3 = add i64 %shifted3, %digit3
  %digit4 = call i64 @thread(i32 1)
  %shifted4 = shl i64 %i3, 2
  %i4 = add i64 %shifted4, %digit4
  %digit5 = call i64 @thread(i32 2)
  %shifted5 = shl i64 %i4, 2
  %i5 = add i64 %shifted5, %digit5
  %to = getelementptr i64, ptr addrspace(1) %out, i64 %i5
  store i64 1, ptr addrspace(1) %to
  ret void
}
