#include "compiler/driver/versions/other_properties.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringExtras.h"

#include <array>

using namespace mlir;

namespace rt {
namespace {

/// How the versions from `first` to `last` store an op. Each field is one of:
///   name    an attribute            name?   an optional one
///   -name   an optional hint that we can do without
///   !name   an optional one that we can neither express nor ignore
///   3       the sizes of that many groups of operands
struct Layout {
  StringLiteral op;
  unsigned first;
  unsigned last;
  StringLiteral fields;
};

constexpr unsigned kNewest = ~0U;

constexpr std::array kLayouts{
    Layout{"cf.cond_br", 0, 20, "3"},
    Layout{"func.call", 20, 20, "callee no_inline?"},
    Layout{"linalg.batch_matmul", 0, 20, "2"},
    Layout{"linalg.batch_reduce_matmul", 0, 20, "2"},
    Layout{"memref.load", 0, 21, "nontemporal?"},
    Layout{"memref.store", 0, 21, "nontemporal?"},
    Layout{"vector.load", 0, 21, "nontemporal?"},
    Layout{"vector.store", 0, 21, "nontemporal?"},
    Layout{"gpu.func", 0, 21,
           "arg_attrs? function_type known_block_size? known_grid_size? private_attrib_attrs? "
           "res_attrs? workgroup_attrib_attrs?"},
    Layout{"transform.include", 0, 20, "failure_propagation_mode target"},
    Layout{"transform.structured.pad", 0, 20,
           "copy_back_op? nofold_flags? padding_dimensions? padding_values? "
           "static_pad_to_multiple_of? transpose_paddings?"},
    Layout{"transform.structured.promote", 0, 20,
           "alignment? mapping? memory_space? operands_to_promote? use_alloca? "
           "use_full_tile_buffers? use_full_tiles_by_default?"},
    Layout{"transform.structured.tile_reduction_using_for", 0, 20, "tile_sizes?"},
    Layout{"transform.structured.tile_reduction_using_forall", 0, 20,
           "mapping? num_threads? tile_sizes?"},
    Layout{"transform.structured.vectorize", 0, 21,
           "scalable_sizes? static_vector_sizes? vectorize_nd_extract?"},
    Layout{"transform.structured.vectorize_children_and_apply_patterns", 0, 21,
           "disable_multi_reduction_to_contract_patterns? "
           "disable_transfer_permutation_map_lowering_patterns? flatten_1d_depthwise_conv? "
           "vectorize_nd_extract? vectorize_padding?"},

    Layout{"arith.addf", 23, kNewest, "fastmath? !roundingmode"},
    Layout{"arith.subf", 23, kNewest, "fastmath? !roundingmode"},
    Layout{"arith.mulf", 23, kNewest, "fastmath? !roundingmode"},
    Layout{"arith.divf", 23, kNewest, "fastmath? !roundingmode"},
    Layout{"math.fma", 23, kNewest, "fastmath? !roundingmode"},
    Layout{"arith.extui", 23, kNewest, "-nonNeg"},
    Layout{"arith.uitofp", 23, kNewest, "-nonNeg"},
    Layout{"arith.index_castui", 23, kNewest, "-nonNeg"},
    Layout{"vector.contract", 23, kNewest, "-fastmath indexing_maps iterator_types kind?"},
    Layout{"memref.load", 24, kNewest, "alignment? -invariant nontemporal?"},
};

/// The readers are plain functions, with no room for an argument of ours.
thread_local unsigned versionBeingRead = 0;

bool applies(const Layout &layout) {
  return layout.first <= versionBeingRead && versionBeingRead <= layout.last;
}

LogicalResult readField(DialectBytecodeReader &reader, StringRef field, OperationState &state) {
  if (unsigned groups = 0; llvm::to_integer(field, groups)) {
    SmallVector<int32_t> sizes(groups);
    if (failed(reader.readSparseArray(MutableArrayRef(sizes))))
      return failure();
    state.addAttribute("operandSegmentSizes", DenseI32ArrayAttr::get(state.getContext(), sizes));
    return success();
  }
  StringRef name = field.trim("?-!");
  Attribute value;
  if (failed(name == field ? reader.readAttribute(value) : reader.readOptionalAttribute(value)))
    return failure();
  if (value && field.starts_with("!"))
    return reader.emitError() << state.name << " has no '" << name << "' in our version of MLIR";
  if (value && !field.starts_with("-"))
    state.addAttribute(name, value);
  return success();
}

LogicalResult readByLayout(DialectBytecodeReader &reader, OperationState &state) {
  for (const Layout &layout : kLayouts)
    if (layout.op == state.name.getStringRef() && applies(layout))
      return success(llvm::all_of(llvm::split(layout.fields, ' '), [&](StringRef field) {
        return succeeded(readField(reader, field, state));
      }));
  return reader.emitError() << state.name << " has no properties";
}

/// For an op that has no attributes in our version, and so no reader to replace.
template <typename OpT>
struct ReaderModel : BytecodeOpInterface::ExternalModel<ReaderModel<OpT>, OpT> {
  static LogicalResult readProperties(DialectBytecodeReader &reader, OperationState &state) {
    return readByLayout(reader, state);
  }
  void writeProperties(Operation *, DialectBytecodeWriter &) const {}
};

template <typename... Ops>
void addReaders(MLIRContext &context) {
  (Ops::template attachInterface<ReaderModel<Ops>>(context), ...);
}

} // namespace

OtherProperties::OtherProperties(MLIRContext &context, unsigned version) {
  versionBeingRead = version;
  addReaders<arith::ExtUIOp, arith::UIToFPOp, arith::IndexCastUIOp>(context);
  for (const Layout &layout : llvm::make_filter_range(kLayouts, applies))
    if (Table *table = OperationName(layout.op, &context).getInterface<BytecodeOpInterface>())
      originals_.emplace_back(table, std::exchange(table->readProperties, &readByLayout));
}

OtherProperties::~OtherProperties() {
  for (auto [table, original] : originals_)
    table->readProperties = original;
}

} // namespace rt
