"""Calls the C ABI with nothing but Python's standard library, as a new binding would start.

python3 with_ctypes.py [path/to/libruntime.so.0]
"""

import ctypes
import sys
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p

SOURCE = b"""
func.func @scale(%x: tensor<?xf32>, %factor: f32) -> tensor<?xf32> {
  %y = linalg.map ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) (%in: f32, %out: f32) {
    %product = arith.mulf %in, %factor : f32
    linalg.yield %product : f32
  }
  return %y : tensor<?xf32>
}"""
RT_F32 = 13


class Value(ctypes.Structure):
    """rt_value. Here the library's functions fill it in and read it, so its size is enough."""

    _fields_ = (("opaque", c_int64 * 8),)


class Vector(ctypes.Structure):
    """RT_MEMREF(float, 1)."""

    _fields_ = (
        ("allocated", POINTER(c_float)),
        ("aligned", POINTER(c_float)),
        ("offset", c_int64),
        ("size", c_int64),
        ("stride", c_int64),
    )


def load(path: str) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    handle, out, values = c_void_p, POINTER(c_void_p), POINTER(Value)
    for name, result, arguments in [
        ("rt_error_message", c_char_p, [handle]),
        ("rt_error_destroy", None, [handle]),
        ("rt_context_create", handle, [handle, out]),
        ("rt_context_destroy", None, [handle]),
        ("rt_compile", handle, [handle, c_char_p, c_size_t, handle, out]),
        ("rt_module_find", handle, [handle, c_char_p, out]),
        ("rt_module_destroy", None, [handle]),
        ("rt_scalar_value", Value, [c_int, c_void_p]),
        ("rt_memref_value", Value, [c_int, c_int64, c_void_p]),
        ("rt_call", handle, [handle, values, c_size_t, values, c_size_t, handle]),
        ("rt_value_data", POINTER(c_float), [values]),
        ("rt_value_release", None, [values]),
    ]:
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def main() -> None:
    library = load(sys.argv[1] if len(sys.argv) > 1 else "libruntime.so.0")

    def check(error: int | None) -> None:
        if error:
            message = library.rt_error_message(error).decode()
            library.rt_error_destroy(error)
            raise RuntimeError(message)

    context, module, scale, result = c_void_p(), c_void_p(), c_void_p(), Value()
    with ExitStack() as cleanup:
        cleanup.callback(library.rt_context_destroy, context)
        cleanup.callback(library.rt_module_destroy, module)
        cleanup.callback(library.rt_value_release, result)
        check(library.rt_context_create(None, byref(context)))
        check(library.rt_compile(context, SOURCE, len(SOURCE), None, byref(module)))
        check(library.rt_module_find(module, b"scale", byref(scale)))

        data = (c_float * 3)(1, 2, 3)
        x = Vector(data, data, 0, len(data), 1)
        arguments = (Value * 2)(
            library.rt_memref_value(RT_F32, 1, byref(x)),
            library.rt_scalar_value(RT_F32, byref(c_float(2.5))),
        )
        check(library.rt_call(scale, arguments, 2, result, 1, None))
        print(library.rt_value_data(result)[: len(data)])

        try:
            check(library.rt_call(scale, arguments, 1, Value(), 1, None))
        except RuntimeError as error:
            print("error:", error)


if __name__ == "__main__":
    main()
