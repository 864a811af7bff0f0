"""Random sparse programs against their dense twins. RT_SPARSE_SEEDS asks for more of them."""

import os

import pytest

from sparse_programs import check_seeds

BATCH = 4


@pytest.mark.parametrize("first", range(0, int(os.environ.get("RT_SPARSE_SEEDS", "24")), BATCH))
def test_default_pipeline(first):
    check_seeds(range(first, first + BATCH))


@pytest.mark.parametrize("first", range(10_000, 10_008, BATCH))
def test_reference_pipeline(first):
    check_seeds(range(first, first + BATCH), pipeline="reference")
