// DLPack tensors in and out. The structs are declared as a host's dlpack.h has them.
#include "harness.h"

struct DLManagedTensorVersioned {
  uint32_t major, minor;
  void *manager_ctx;
  void (*deleter)(DLManagedTensorVersioned *);
  uint64_t flags;
  void *data;
  int32_t device_type, device_id;
  int32_t ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};

namespace {

constexpr const char *kDlpackSource = R"(
  func.func @twice(%x: tensor<?x?xi32>) -> tensor<?x?xi32> {
    %r = arith.addi %x, %x : tensor<?x?xi32>
    return %r : tensor<?x?xi32>
  }
  func.func @clear(%x: memref<?x?xi32>) {
    %zero = arith.constant 0 : i32
    linalg.fill ins(%zero : i32) outs(%x : memref<?x?xi32>)
    return
  }
  func.func @drop(%x: memref<?x?xi32>) {
    memref.dealloc %x : memref<?x?xi32>
    return
  })";

class Dlpack : public testing::Test {
protected:
  Value import() { return context.fromDlpack(&tensor); }
  static void countDeletion(DLManagedTensorVersioned *self) {
    ++*static_cast<int *>(self->manager_ctx);
  }

  Context context;
  Ints data{0, 1, 2, 3, 4, 5, 6};
  std::vector<int64_t> shape{2, 3};
  int deletions = 0;
  DLManagedTensorVersioned tensor{1,  3, &deletions,   countDeletion, 0, data.data(), 1, 0, 2, 0,
                                  32, 1, shape.data(), nullptr,       4};
};

TEST_F(Dlpack, PassesThroughCallsWithoutCopies) {
  Module module = context.compile(kDlpackSource);
  std::vector<int64_t> transposed{1, 2};
  tensor.strides = transposed.data();
  Value x = import();
  EXPECT_EQ(x.data<int32_t>(), &data[1]);
  Value y = std::move(module["twice"](x.borrow())[0]);
  const int32_t *elements = y.data<int32_t>();
  EXPECT_THAT(elementsOf(y), ElementsAre(2, 6, 10, 4, 8, 12));

  DLManagedTensorVersioned *out = std::move(y).toDlpack();
  EXPECT_EQ(std::tuple(out->major, out->flags, out->device_type, out->code, out->bits, out->lanes),
            std::tuple(1U, 0U, 1, 0, 32, 1));
  EXPECT_EQ(static_cast<char *>(out->data) + out->byte_offset, static_cast<const void *>(elements));
  EXPECT_THAT(std::vector(out->shape, out->shape + out->ndim), ElementsAre(2, 3));
  EXPECT_THAT(std::vector(out->strides, out->strides + out->ndim), ElementsAre(3, 1));
  out->deleter(out);

  EXPECT_REFUSED(callInto(module["drop"], list(import()), {}), "takes only a result");
  tensor.flags = 1;
  EXPECT_REFUSED(module["clear"](import().borrow()), "read-only");
  tensor.flags = 0;
  module["clear"](x.borrow());
  EXPECT_EQ(data, Ints(7, 0));
}

TEST_F(Dlpack, CallsTheDeleterOnceAtTheEndOfAChain) {
  tensor.flags = 1;
  Value x = import();
  EXPECT_THAT(x.strides(), ElementsAre(3, 1));
  DLManagedTensorVersioned *again = std::move(x).toDlpack();
  EXPECT_EQ(again->flags, 1U);
  EXPECT_EQ(deletions, 0);
  again->deleter(again);
  EXPECT_EQ(deletions, 1);
  tensor.deleter = nullptr;
  import();
}

TEST_F(Dlpack, KeepsEveryElementType) {
  struct Row {
    rt_element_type type;
    uint8_t code, bits;
  };
  shape = {1, 1};
  for (Row row : {Row{RT_BOOL, 6, 8},
                  {RT_I8, 0, 8},
                  {RT_I64, 0, 64},
                  {RT_U16, 1, 16},
                  {RT_F16, 2, 16},
                  {RT_BF16, 4, 16},
                  {RT_F64, 2, 64},
                  {RT_COMPLEX_F64, 5, 128}}) {
    tensor.code = row.code;
    tensor.bits = row.bits;
    Value x = import();
    EXPECT_EQ(x.elementType(), row.type);
    DLManagedTensorVersioned *out = std::move(x).toDlpack();
    EXPECT_EQ(std::pair(out->code, out->bits), std::pair(row.code, row.bits));
    out->deleter(out);
  }
}

TEST_F(Dlpack, LeavesWhatItRefusesToTheCaller) {
  const DLManagedTensorVersioned good = tensor;
  auto refuses = [&](auto &field, auto wrong, const char *why) {
    field = wrong;
    EXPECT_REFUSED(import(), why);
    tensor = good;
  };
  refuses(tensor.major, 2, "major version is 2");
  refuses(tensor.device_type, 7, "no backend shares memory");
  refuses(tensor.lanes, 4, "4 lanes");
  refuses(tensor.ndim, -1, "rank is negative");
  refuses(tensor.data, nullptr, "data pointer is null");
  refuses(shape[0], -2, "a size is negative");
  EXPECT_EQ(deletions, 0);
  EXPECT_REFUSED(Value(1.5F).toDlpack(), "not a buffer");
}

} // namespace
