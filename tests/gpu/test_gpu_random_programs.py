"""A quick slice of what `tests/random/run.py --device` checks at length."""

import pytest

from random_programs.check import failure
from random_programs.program import generate


@pytest.mark.parametrize("seed", range(8))
def test_a_random_program_matches_numpy(device, seed):
    assert failure(generate(seed), [device]) is None
