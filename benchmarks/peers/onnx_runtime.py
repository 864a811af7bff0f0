"""ONNX Runtime's CPU provider, with all of its graph optimizations."""

from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime
from harness.model_files import ModelFiles
from rows import Operand, Row
from rows.row import Array

from .peer import Call, Peer, Way

ELEMENTS = {
    "f32": "float",
    "f64": "double",
    "bf16": "bfloat16",
    "i8": "int8",
    "i32": "int32",
    "i64": "int64",
}
ONLY_FATAL_MESSAGES = 4


def declared(operand: Operand) -> str:
    return f"{ELEMENTS[operand.element]}{list(operand.shape) or ''} {operand.name}"


def serialized(row: Row, body: str) -> bytes:
    inputs = ", ".join(declared(operand) for operand in row.operands if not operand.constant)
    header = '<ir_version: 10, opset_import: ["" : 23]>'
    model = onnx.parser.parse_model(
        f"{header} main ({inputs}) => ({declared(row.result)}) {{{body}}}"
    )
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(operand.values(), operand.name)
        for operand in row.operands
        if operand.constant
    )
    return bytes(model.SerializeToString())


class OnnxRuntime(Peer):
    def version(self) -> str:
        return str(onnxruntime.__version__)

    def kernel(self, row: Row) -> list[Way]:
        inputs = row.inputs()
        return [partial(self._bind, serialized(row, body), inputs) for body in row.onnx]

    def model(self, files: ModelFiles) -> list[Way]:
        return [partial(self._bind, str(files.onnx()), files.inputs())]

    def to_numpy(self, result: Any) -> Array:
        return np.asarray(result.copy_outputs_to_cpu()[0])

    def _bind(self, model: bytes | str, inputs: list[Array]) -> Call:
        """Bound inputs and outputs are its cheapest call."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = ONLY_FATAL_MESSAGES
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        binding = session.io_binding()
        for declaration, array in zip(session.get_inputs(), inputs, strict=True):
            binding.bind_cpu_input(declaration.name, array)
        for declaration in session.get_outputs():
            binding.bind_output(declaration.name)

        def call() -> Any:
            session.run_with_iobinding(binding)
            return binding

        return call
