"""A quick slice of what run.py checks at length."""

import numpy as np
import pytest

from random_programs import stock
from random_programs.check import difference, failure
from random_programs.program import generate


@pytest.mark.parametrize("seed", range(120))
def test_both_pipelines_match_numpy(seed):
    assert failure(generate(seed), ["reference", "default"]) is None


@pytest.mark.parametrize("seed", [s for s in range(25) if stock.applies(generate(s))])
def test_stock_execution_engine_matches_numpy(seed):
    assert failure(generate(seed), ["stock"]) is None


def test_a_seed_gives_one_program():
    assert all(generate(seed).text == generate(seed).text for seed in range(20))


def test_most_results_are_compared_exactly_and_no_bound_is_vacuous():
    results = [r for seed in range(200) for r in generate(seed).results if r.data.size]
    assert sum(not result.error.any() for result in results) > 0.8 * len(results)
    for result in results:
        wrong = result.data.copy()
        largest = np.argmax(np.nan_to_num(np.abs(wrong.astype(float)), posinf=np.inf))
        wrong.flat[largest] = 0 if wrong.flat[largest] else 1
        assert difference(result, result.data) is None
        assert difference(result, wrong) is not None
