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
