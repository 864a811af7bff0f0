// Ops that MLIR 20 or 21 had and ours has dropped or renamed. They are defined only to be read, from
// text or bytecode, so their syntax and the names of their attributes are fixed.
include "mlir/IR/OpBase.td"

class Host<string dialectName> : Dialect {
  let name = dialectName;
  let cppNamespace = "::rt::retired";
}
def InBufferization : Host<"bufferization">;
def InLinalg : Host<"linalg">;
def InTensor : Host<"tensor">;
def InVector : Host<"vector">;

def Retired_ToMemrefOp : Op<InBufferization, "to_memref"> {
  let arguments = (ins AnyType:$tensor, UnitAttr:$read_only);
  let results = (outs AnyType:$buffer);
  let assemblyFormat = [{
    $tensor (`read_only` $read_only^)? attr-dict `:` type($tensor) `to` type($buffer)
  }];
}

class Structured<string mnemonic, dag attributes> : Op<InLinalg, mnemonic, [AttrSizedOperandSegments]> {
  let arguments = !con((ins Variadic<AnyType>:$inputs, Variadic<AnyShaped>:$outputs), attributes);
  let results = (outs Variadic<AnyRankedTensor>:$tensors);
  let regions = (region AnyRegion:$body); // implied by the op's name
  let assemblyFormat = [{
    attr-dict `ins` `(` $inputs `:` type($inputs) `)` `outs` `(` $outputs `:` type($outputs) `)`
    ($body^)? (`->` type($tensors)^)?
  }];
}
defvar withCast = (ins OptionalAttr<AnyAttr>:$cast);
defvar withFunction = !con(withCast, (ins OptionalAttr<AnyAttr>:$fun));
def Retired_MatmulTransposeAOp : Structured<"matmul_transpose_a", withCast>;
def Retired_MatmulTransposeBOp : Structured<"matmul_transpose_b", withCast>;
def Retired_BatchMatmulTransposeAOp : Structured<"batch_matmul_transpose_a", (ins)>;
def Retired_BatchMatmulTransposeBOp : Structured<"batch_matmul_transpose_b", (ins)>;
def Retired_ElemwiseUnaryOp : Structured<"elemwise_unary", withFunction>;
def Retired_ElemwiseBinaryOp : Structured<"elemwise_binary", withFunction>;

class Relayout<string mnemonic, dag padding, string paddingFormat, list<Trait> traits = []>
    : Op<InTensor, mnemonic, traits # [AllTypesMatch<["dest", "result"]>]> {
  let arguments = !con((ins AnyRankedTensor:$source, AnyRankedTensor:$dest), padding,
                       (ins OptionalAttr<DenseI64ArrayAttr>:$outer_dims_perm,
                            DenseI64ArrayAttr:$inner_dims_pos, Variadic<Index>:$inner_tiles,
                            DenseI64ArrayAttr:$static_inner_tiles));
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$source " # paddingFormat # [{
    (`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` $inner_dims_pos
    `inner_tiles` `=` custom<DynamicIndexList>($inner_tiles, $static_inner_tiles)
    `into` $dest attr-dict `:` type($source) `->` type($dest)
  }];
}
def Retired_PackOp : Relayout<"pack", (ins Optional<AnyType>:$padding),
    "(`padding_value` `(` $padding^ `:` type($padding) `)`)?", [AttrSizedOperandSegments]>;
def Retired_UnpackOp : Relayout<"unpack", (ins), "">;

class IsElementOf<string vector, string element>
    : TypesMatchWith<element # " has the element type", vector, element,
                     "::llvm::cast<::mlir::VectorType>($_self).getElementType()">;

def Retired_SplatOp : Op<InVector, "splat", [IsElementOf<"vector", "element">]> {
  let arguments = (ins AnyType:$element);
  let results = (outs AnyVectorOfAnyRank:$vector);
  let assemblyFormat = "$element attr-dict `:` type($vector)";
}

def Retired_ExtractElementOp : Op<InVector, "extractelement", [IsElementOf<"vector", "element">]> {
  let arguments = (ins AnyVectorOfAnyRank:$vector, Optional<AnySignlessIntegerOrIndex>:$position);
  let results = (outs AnyType:$element);
  let assemblyFormat = "$vector `[` ($position^ `:` type($position))? `]` attr-dict `:` type($vector)";
}

def Retired_InsertElementOp : Op<InVector, "insertelement",
    [IsElementOf<"result", "element">, AllTypesMatch<["vector", "result"]>]> {
  let arguments = (ins AnyType:$element, AnyVectorOfAnyRank:$vector,
                       Optional<AnySignlessIntegerOrIndex>:$position);
  let results = (outs AnyVectorOfAnyRank:$result);
  let assemblyFormat = [{
    $element `,` $vector `[` ($position^ `:` type($position))? `]` attr-dict `:` type($result)
  }];
}

def Retired_FlatTransposeOp : Op<InVector, "flat_transpose"> {
  let arguments = (ins AnyType:$matrix, I32Attr:$rows, I32Attr:$columns);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$matrix attr-dict `:` type($matrix) `->` type($result)";
}

def Retired_MatrixMultiplyOp : Op<InVector, "matrix_multiply"> {
  let arguments = (ins AnyType:$lhs, AnyType:$rhs, I32Attr:$lhs_rows, I32Attr:$lhs_columns,
                       I32Attr:$rhs_columns);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` `(` type($lhs) `,` type($rhs) `)` `->` type($result)";
}
