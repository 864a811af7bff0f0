"""Turns ONNX models and torch-dialect IR into linalg, through torch-mlir.

`rt` runs this folder with whichever Python has the `onnx` extra, so nothing in it may import
PyTorch or the rest of libruntime.
"""
