"""A slice of benchmarks/gpu_kernels.py: products use the matrix unit, and nothing spills."""

import pytest
from gpu_kernels import TARGETS, combined, usage_of
from gpu_rows import LARGE

from test_gpu_targets import launch


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", ["matmul", "conv", "attention"])
def test_a_product_uses_the_matrix_unit_and_spills_nothing(kind, target):
    row = next(row for row in LARGE if row.name.startswith(kind))
    usage = combined(usage_of(row.source(), target))
    assert usage.matrix_instructions > 0 and usage.spilled_bytes == 0
    assert 16 <= usage.registers <= 512 and 0 < usage.workgroup_bytes <= 64 << 10


@pytest.mark.parametrize("target", ["rocm:gfx942", "cuda:sm_90"])
def test_what_a_thread_keeps_in_memory_is_seen(target):
    body = """%own = memref.alloca() : memref<999xindex>
        %at = memref.load %a[%t] : memref<?xindex>
        memref.store %t, %own[%at] : memref<999xindex>
        %x = memref.load %own[%t] : memref<999xindex>
        memref.store %x, %a[%t] : memref<?xindex>"""
    (usage,) = usage_of(launch("%a: memref<?xindex>", body), target)
    assert usage.spilled_bytes >= 8 * 999 and usage.matrix_instructions == 0
