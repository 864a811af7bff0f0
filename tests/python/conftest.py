"""Fixtures that all the Python tests share."""

import pytest

import libruntime as rt


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    """Keeps the tests out of the user's disk cache, and its entries out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", params=["default", "reference"])
def pipeline(request):
    """Runs a test under each built-in pipeline."""
    return request.param


@pytest.fixture(scope="session")
def compile_f(pipeline):
    """`compile_f(source, **options)` is the function @f, under each built-in pipeline."""

    def compile_f(source, **options):
        return rt.compile(source, pipeline=pipeline, **options)["f"]

    return compile_f
