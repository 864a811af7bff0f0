"""Makes ONNX models, and runs them on ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnxruntime import quantization


def model_from(text, opset=21, **weights):
    """`text` is a graph in ONNX's own syntax."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(w), n) for n, w in weights.items()
    )
    return model


def on_onnx_runtime(model, *inputs):
    """With no rewriting: its fused kernels saturate on CPUs without VNNI."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    return session.run(None, {i.name: x for i, x in zip(session.get_inputs(), inputs, strict=True)})


def quantize(source, target, batches, **options):
    """Returns the size of a step of the first output."""

    class Batches(quantization.CalibrationDataReader):
        feeds = ({onnx.load(source).graph.input[0].name: batch} for batch in batches)

        def get_next(self):
            return next(self.feeds, None)

    quantization.quantize_static(source, target, Batches(), **options)
    graph = onnx.load(target).graph
    last = next(node for node in graph.node if node.output[0] == graph.output[0].name)
    return float(
        numpy_helper.to_array(next(t for t in graph.initializer if t.name == last.input[1]))
    )


def small_resnet():
    random = np.random.default_rng(0)
    shapes = {"w0": (12, 3, 3, 3), "w1": (12, 12, 3, 3), "w2": (12, 12, 1, 1), "w3": (10, 12)}
    weights = {n: random.normal(0, np.prod(s[1:]) ** -0.5, s) for n, s in shapes.items()}
    weights |= {f"b{n[1]}": random.normal(0, 0.1, s[0]) for n, s in shapes.items()}
    return model_from(
        """resnet (float[N, 3, 15, 15] x) => (float[N, 10] y) {
          c0 = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (x, w0, b0)
          r0 = Relu (c0)
          p0 = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (r0)
          c1 = Conv <pads = [1, 1, 1, 1]> (p0, w1, b1)
          r1 = Relu (c1)
          c2 = Conv (r1, w2, b2)
          s = Add (c2, p0)
          r2 = Relu (s)
          g = GlobalAveragePool (r2)
          f = Flatten (g)
          y = Gemm <transB = 1> (f, w3, b3)
        }""",
        **{name: weight.astype(np.float32) for name, weight in weights.items()},
    )


def qdq_grouped_conv(w1, b1, w2, b2):
    """The workload of that name, with its weights as initializers."""
    scales = {"sx": -5, "sm": -2, "sw": -7, "sb1": -12, "sb2": -9}
    return model_from(
        """qdq (float[1, 1024, 14, 14] x) => (float[1, 2048, 7, 7] y) {
          xq = QuantizeLinear (x, sx, zx)
          xr = DequantizeLinear (xq, sx, zx)
          w1r = DequantizeLinear (w1, sw, zw)
          b1r = DequantizeLinear (b1, sb1)
          m = Conv <group = 32, pads = [1, 1, 1, 1], strides = [2, 2]> (xr, w1r, b1r)
          mq = QuantizeLinear (m, sm, zm)
          mr = DequantizeLinear (mq, sm, zm)
          w2r = DequantizeLinear (w2, sw, zw)
          b2r = DequantizeLinear (b2, sb2)
          y = Conv (mr, w2r, b2r)
        }""",
        w1=w1, b1=b1, w2=w2, b2=b2, zx=np.int8(3), zm=np.int8(-5), zw=np.int8(0),
        **{name: np.float32(2.0**power) for name, power in scales.items()},
    )  # fmt: skip
