target triple = "nvptx64-nvidia-cuda"

define internal i64 @along(i32 %axis, i32 %x, i32 %y, i32 %z) alwaysinline {
  %withX = insertelement <3 x i32> poison, i32 %x, i32 0
  %withY = insertelement <3 x i32> %withX, i32 %y, i32 1
  %all = insertelement <3 x i32> %withY, i32 %z, i32 2
  %chosen = extractelement <3 x i32> %all, i32 %axis
  %wide = zext i32 %chosen to i64
  ret i64 %wide
}

define internal i64 @group(i32 %axis) alwaysinline {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  %id = call i64 @along(i32 %axis, i32 %x, i32 %y, i32 %z)
  ret i64 %id
}

define internal i64 @thread(i32 %axis) alwaysinline {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %id = call i64 @along(i32 %axis, i32 %x, i32 %y, i32 %z)
  ret i64 %id
}
