target triple = "amdgcn-amd-amdhsa"

define internal i64 @choose(i32 %axis, i32 %x, i32 %y, i32 %z) {
  %isX = icmp eq i32 %axis, 0
  %isY = icmp eq i32 %axis, 1
  %other = select i1 %isY, i32 %y, i32 %z
  %chosen = select i1 %isX, i32 %x, i32 %other
  %wide = zext i32 %chosen to i64
  ret i64 %wide
}

define internal i64 @group(i32 %axis) {
  %x = call i32 @llvm.amdgcn.workgroup.id.x()
  %y = call i32 @llvm.amdgcn.workgroup.id.y()
  %z = call i32 @llvm.amdgcn.workgroup.id.z()
  %id = call i64 @choose(i32 %axis, i32 %x, i32 %y, i32 %z)
  ret i64 %id
}

define internal i64 @thread(i32 %axis) {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %z = call i32 @llvm.amdgcn.workitem.id.z()
  %id = call i64 @choose(i32 %axis, i32 %x, i32 %y, i32 %z)
  ret i64 %id
}
