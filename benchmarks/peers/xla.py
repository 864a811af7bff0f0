"""XLA, through JAX."""

from functools import partial
from pathlib import Path

import jax
from rows import Row

from .peer import Call, Peer, Way


class Xla(Peer):
    caller_works = False
    counts_cores = True

    def __init__(self, threads: int, cache: Path) -> None:
        super().__init__(threads, cache)
        settings = {
            "jax_platforms": "cpu",
            "jax_enable_x64": True,
            "jax_cpu_enable_async_dispatch": False,
            "jax_compilation_cache_dir": str(cache / f"{threads}-threads"),
            "jax_persistent_cache_min_compile_time_secs": 0,
        }
        for key, value in settings.items():
            jax.config.update(key, value)

    def version(self) -> str:
        return str(jax.__version__)

    def kernel(self, row: Row) -> list[Way]:
        constants = row.constants()

        def compile_row() -> Call:
            if row.jax:
                function = jax.jit(row.jax(jax, *constants))
            else:
                function = jax.jit(lambda *inputs: row.formula(jax.numpy, *inputs, *constants))
            inputs = jax.device_put(row.inputs())
            call = partial(function, *inputs)
            return lambda: call().block_until_ready()

        return [compile_row]
