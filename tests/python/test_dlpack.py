"""Arrays of PyTorch and JAX go in, and results come back, without a copy."""

import ctypes
import gc
import pickle
import weakref

import ml_dtypes
import numpy as np
import pytest

import libruntime as rt
from helpers import same

torch = pytest.importorskip("torch")
jnp = pytest.importorskip("jax.numpy")

TYPES = {
    "f32": "float32",
    "bf16": "bfloat16",
    "f16": "float16",
    "i8": "int8",
    "i32": "int32",
    "i1": "bool",
    "complex<f32>": "complex64",
}
MEANWHILE = []


def meanwhile():
    MEANWHILE.pop()()


@pytest.fixture(scope="module")
def module():
    functions = [
        f"""
        func.func @address_{name}(%x: memref<?x?x{element}, strided<[?, ?]>>) -> index {{
          %address = memref.extract_aligned_pointer_as_index %x : memref<?x?x{element}, strided<[?, ?]>> -> index
          return %address : index
        }}
        func.func @late_copy_{name}(%x: memref<?x?x{element}>) -> memref<?x?x{element}> {{
          call @meanwhile() : () -> ()
          return %x : memref<?x?x{element}>
        }}
        func.func @copy_{name}(%x: tensor<?x?x{element}>) -> tensor<?x?x{element}> {{
          return %x : tensor<?x?x{element}>
        }}"""
        for element, name in TYPES.items()
    ]
    others = """
        func.func private @meanwhile()
        func.func @overwrite(%from: memref<?x?xf32>, %to: memref<?x?xf32>) {
          memref.copy %from, %to : memref<?x?xf32> to memref<?x?xf32>
          return
        }"""
    return rt.compile("".join(functions) + others, imports={"meanwhile": meanwhile})


def grid(name="float32"):
    return (np.arange(12).reshape(3, 4) % 5).astype(getattr(ml_dtypes, name, name))


@pytest.mark.parametrize("name", TYPES.values())
def test_torch(module, name):
    x = torch.from_numpy(grid()).to(getattr(torch, name)).T[1:]
    assert module[f"address_{name}"](x) == x.data_ptr()
    y = module[f"copy_{name}"](x)
    same(y, grid(name).T[1:])
    back = torch.from_dlpack(y)
    assert back.data_ptr() == y.ctypes.data
    del y
    gc.collect()
    module[f"copy_{name}"](torch.zeros_like(x))  # would reuse the memory if it had been freed
    assert back.dtype == x.dtype and torch.equal(back, x)


@pytest.mark.parametrize("name", TYPES.values())
def test_jax(module, name):
    x = jnp.asarray(grid(name))
    y = module[f"copy_{name}"](x)
    back = jnp.from_dlpack(y)
    assert back.unsafe_buffer_pointer() == y.ctypes.data
    same(np.asarray(back), grid(name))
    # A function that takes an address counts as writing, so we change the memory under a call.
    MEANWHILE.append(lambda: ctypes.memset(x.unsafe_buffer_pointer(), 0, x.nbytes))
    same(module[f"late_copy_{name}"](x), np.zeros_like(grid(name)))


def test_torch_tensors_are_written_in_place(module):
    x = torch.zeros(4, 3).T
    module["overwrite"](grid(), x)
    same(x.numpy(), grid())
    out = torch.zeros(3, 4, dtype=torch.bfloat16)
    assert module["copy_bfloat16"](grid("bfloat16"), out=out) is out
    same(out.float().numpy(), grid())
    same(module["copy_float32"](torch.zeros(0, 2)), np.zeros((0, 2), np.float32))
    same(module["copy_float32"](torch.nn.Parameter(x, requires_grad=False)), grid())


def test_jax_arrays_are_never_written(module):
    x = jnp.zeros((3, 4))
    with pytest.raises(rt.Error, match="read-only"):
        module["overwrite"](grid(), x)
    with pytest.raises(rt.Error, match="read-only"):
        module["copy_float32"](grid(), out=x)


def test_overlap_with_an_array_that_must_be_copied(module):
    x = torch.zeros(3, 4)
    with pytest.raises(rt.Error, match="overlaps argument 0"):
        module["overwrite"](x.numpy().view(">f4"), x)


@pytest.mark.parametrize(
    ("make", "name", "message"),
    [
        (lambda: torch.ones(2, 2, requires_grad=True), "float32", "detach"),
        (lambda: torch.ones(2, 2, dtype=torch.complex64).conj(), "complex64", "conjugate"),
        (lambda: torch.ones(2, 2, dtype=torch.complex64).conj().imag, "float32", "resolve_neg"),
        (lambda: torch.ones(2, 2).to_sparse(), "float32", "argument 0: expected"),
        (lambda: torch.ones(2, 2, device="meta"), "float32", "argument 0: expected"),
        (lambda: torch.ones(2, 2).to(torch.float8_e5m2), "int8", "not supported"),
        (lambda: torch.ones(2, 2).double(), "float32", "f64, not f32"),
    ],
)
def test_tensors_that_cannot_be_shared(module, make, name, message):
    with pytest.raises(rt.Error, match=message):
        module[f"copy_{name}"](make())


def test_a_call_keeps_no_argument_alive(module):
    class Producer:
        def __dlpack__(self, **keywords):
            array = grid()
            self.array = weakref.ref(array)
            return array.__dlpack__(**keywords)

    producer = Producer()
    same(module["copy_float32"](producer), grid())
    assert producer.array() is None


def test_a_bf16_result_is_an_array_like_any_other(module):
    expected = grid("bfloat16")
    y = module["copy_bfloat16"](expected)
    assert repr(y) == repr(expected)
    assert type(y.max()) is type(expected.max())
    assert type(y > 0) is np.ndarray
    same(pickle.loads(pickle.dumps(y)), expected)
    assert torch.from_dlpack(y[1:, ::2] + y[1:, ::2]).tolist() == (2 * grid()[1:, ::2]).tolist()
    assert torch.from_dlpack(y.astype(np.float32)).dtype == torch.float32
