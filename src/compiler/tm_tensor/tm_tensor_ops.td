// The ops that torch-mlir emits beside linalg. Its text and bytecode must parse here, which fixes the
// syntax and the attributes' names and kinds.
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TmTensor_Dialect : Dialect {
  let name = "tm_tensor";
  let summary = "torch-mlir's scans, scatters, sorts and attention";
  let cppNamespace = "::rt::tm_tensor";
}

def TensorOrBuffer : AnyTypeOf<[AnyRankedTensor, AnyMemRef]>;

class Updating<string mnemonic, dag attributes, list<Trait> traits = []>
    : Op<TmTensor_Dialect, mnemonic, traits # [
        AttrSizedOperandSegments, DestinationStyleOpInterface, MemoryEffectsOpInterface]> {
  let arguments = !con((ins Variadic<TensorOrBuffer>:$inputs, Variadic<TensorOrBuffer>:$outputs),
                       attributes);
  let results = (outs Variadic<AnyRankedTensor>:$tensors);
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getOutputsMutable(); }
    void getEffects(Effects &effects) { addBufferEffects(getOperation(), effects); }
  }];
}

defvar operandsFormat = [{
  (`ins` `(` $inputs^ `:` type($inputs) `)`)? `outs` `(` $outputs `:` type($outputs) `)`
}];
defvar resultsFormat = " (`->` type($tensors)^)?";

class WithBody<string mnemonic, dag attributes, string attributesFormat>
    : Updating<mnemonic, attributes, [RecursiveMemoryEffects, SingleBlock]> {
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = !strconcat(attributesFormat, operandsFormat, "$region", resultsFormat);
}

def TmTensor_ScanOp : WithBody<"scan", (ins I64Attr:$dimension, BoolAttr:$inclusive),
    "`dimension` `(` $dimension `)` `inclusive` `(` $inclusive `)` attr-dict"> {
  let summary = "ins(input) outs(output, accumulator): running totals of body(total, element)";
  let description = [{
    An inclusive scan starts from the first element. An exclusive one starts from the accumulator,
    and leaves the last element out. The accumulator ends as the last total.
  }];
}

def TmTensor_ScatterOp : WithBody<"scatter",
    (ins DenseI64ArrayAttr:$dimension_map, DefaultValuedAttr<BoolAttr, "true">:$unique_indices),
    "attr-dict `unique_indices` `(` $unique_indices `)`"> {
  let summary = "ins(updates, indices) outs(original): element = body(update, element), in order";
  let description = [{
    `updates[u]` is a window over the last dimensions of the original. `indices[u][i]` moves it
    along dimension `dimension_map[i]`.
  }];
}

def TmTensor_SortOp : WithBody<"sort", (ins I64Attr:$dimension),
    "attr-dict `dimension` `(` $dimension `)`"> {
  let summary = "outs(a, b, ...): sorts them together, and keeps the order of ties";
  let description = [{
    `body(a1, a2, b1, b2, ...)` says whether the first elements may stand before the second.
  }];
}

def TmTensor_TopkOp : WithBody<"topk", (ins I64Attr:$dimension),
    "attr-dict `dimension` `(` $dimension `)`"> {
  let summary = "ins(values, indices?) outs(values, indices): the best of both, best first";
  let description = [{
    `body(a, b)` says whether `a` is better. Of two equals, the lower index is. Without indices, an
    input's index is its position.
  }];
}

def TmTensor_AttentionOp : Updating<"attention", (ins OptionalAttr<F64Attr>:$scale)> {
  let summary = "ins(query, key, value, mask?) outs(output): softmax(scale * Q K^T + mask) V";
  let description = [{
    The default scale is one over the root of the query's last size. A mask of `i1` is false where
    a key is hidden. A query that sees no key gives zeros.
  }];
  let assemblyFormat = !strconcat("attr-dict", operandsFormat, resultsFormat);
}

def TmTensor_YieldOp : Op<TmTensor_Dialect, "yield", [
    Pure, ReturnLike, Terminator, ParentOneOf<["ScanOp", "ScatterOp", "SortOp", "TopkOp"]>]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}
