"""Who is timed. A peer's module is imported only in that peer's own process."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Contestant:
    label: str
    runner: str
    """A subclass of `peer.Peer`, as "module:Class"."""
    runs_models: bool = False
    environment: dict[str, str] = field(default_factory=dict)


_TORCH_ON_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}

CONTESTANTS = {
    "ours": Contestant("libruntime", "ours:Ours", runs_models=True),
    "torch": Contestant("PyTorch", "pytorch:Eager", runs_models=True),
    "inductor": Contestant("Inductor", "pytorch:Inductor", runs_models=True),
    "xla": Contestant("XLA", "xla:Xla"),
    "onnxruntime": Contestant("ONNX Runtime", "onnx_runtime:OnnxRuntime", runs_models=True),
    "iree": Contestant("IREE", "iree_cpu:Iree", runs_models=True),
    "stock": Contestant("stock MLIR", "stock:Stock"),
    "dynamic": Contestant("dynamic shapes", "ours:Dynamic"),
    "avx2": Contestant("on AVX2", "ours:Avx2"),
    "torch-avx2": Contestant("PyTorch on AVX2", "pytorch:Eager", environment=_TORCH_ON_AVX2),
}
RIVALS = ("torch", "inductor", "xla", "onnxruntime", "iree", "stock")
"""Those among whom a row's fastest peer is found."""
OUR_OWN = ("ours", "dynamic", "avx2")
