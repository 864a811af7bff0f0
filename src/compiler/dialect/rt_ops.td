include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Rt_Dialect : Dialect {
  let name = "rt";
  let summary = "What generated code asks of the engine";
  let cppNamespace = "::rt::ir";
}

// A resource of its own keeps a check alive and in order without making it touch any buffer.
def Rt_Failure : Resource<"::rt::ir::FailureResource">;

def Rt_CheckOp : Op<Rt_Dialect, "check", [MemoryEffects<[MemWrite<Rt_Failure>]>]> {
  let summary = "Ends the call with an error unless the condition holds";
  let description = [{
    The error starts with the op's location. In the message each `%d` stands for the next of
    `values`, and `%%` for a percent sign.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message,
                       Variadic<AnySignlessIntegerOrIndex>:$values);
  let assemblyFormat = "$condition `,` $message (`(` $values^ `:` type($values) `)`)? attr-dict";
  let hasCanonicalizeMethod = 1;
}

def Rt_ThreadCountOp : Op<Rt_Dialect, "thread_count", [NoMemoryEffect]> {
  let summary = "How many threads a parallel loop started here can use";
  let results = (outs Index:$count);
  let assemblyFormat = "attr-dict";
}

def Rt_StartTimerOp : Op<Rt_Dialect, "start_timer", [MemoryEffects<[MemWrite<Rt_Failure>]>]> {
  let summary = "The moment from which an rt.stop_timer counts";
  let results = (outs I64:$start);
  let assemblyFormat = "attr-dict";
}

def Rt_StopTimerOp : Op<Rt_Dialect, "stop_timer", [MemoryEffects<[MemWrite<Rt_Failure>]>]> {
  let summary = "Adds the time since `start`, and the work done in it, to the module's profile";
  let arguments = (ins StrAttr:$label, I64:$start, I64:$flops, I64:$bytes, I64Attr:$number);
  let assemblyFormat = "$label `,` $start `,` $flops `,` $bytes attr-dict";
}

// The ops below stand for abi::Services from rt-lower's first half to its second. They take only
// types of the llvm dialect, so that a user's conversions in between pass them by.

def Rt_AllocateOp : Op<Rt_Dialect, "allocate"> {
  let summary = "A block of the frame's; the call ends with an error if there is none";
  let description = [{
    With `position` the block is that result of the function that the host called.
  }];
  let arguments = (ins I64:$bytes, I64Attr:$alignment, OptionalAttr<I64Attr>:$position);
  let results = (outs AnyType:$block);
  let assemblyFormat = "$bytes attr-dict `:` type($block)";
}

def Rt_ReleaseOp : Op<Rt_Dialect, "release"> {
  let summary = "Gives a block back";
  let arguments = (ins AnyType:$block);
  let assemblyFormat = "$block attr-dict `:` type($block)";
}

def Rt_ParallelForOp : Op<Rt_Dialect, "parallel_for"> {
  let summary = "Runs `task(captures, begin, end)` over [0, count), in pieces";
  let arguments = (ins FlatSymbolRefAttr:$task, I64:$count, AnyType:$captures);
  let assemblyFormat = "$task `,` $count `,` $captures attr-dict `:` type($captures)";
}

def Rt_CallImportOp : Op<Rt_Dialect, "call_import"> {
  let summary = "Calls the callback that is bound to an import";
  let arguments = (ins I64Attr:$slot, AnyType:$inputs, AnyType:$outputs);
  let assemblyFormat = "$slot `,` $inputs `,` $outputs attr-dict `:` type(operands)";
}

def Rt_StackRoomOp : Op<Rt_Dialect, "stack_room"> {
  let summary = "How many more bytes the stack may take; negative past its limit";
  let results = (outs I64:$bytes);
  let assemblyFormat = "attr-dict";
}

def Rt_LaunchOp : Op<Rt_Dialect, "launch"> {
  let summary = "Enqueues a kernel of the variant's on the device";
  let arguments = (ins I64Attr:$kernel, AnyType:$shape, AnyType:$inputs);
  let assemblyFormat = "$kernel `,` $shape `,` $inputs attr-dict `:` type(operands)";
}

def Rt_UseOnHostOp : Op<Rt_Dialect, "use_on_host"> {
  let summary = "Lets host code read, or also write, bytes that may be on the device";
  let arguments = (ins AnyType:$begin, AnyType:$end, UnitAttr:$writes);
  let assemblyFormat = "$begin `,` $end attr-dict `:` type(operands)";
}
