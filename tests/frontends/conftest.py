"""The front ends' tests need the packages in tests/requirements.txt."""

import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("RT_BUILD_DIR", Path(__file__).parents[2] / "build")).resolve()


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def program():
    """Runs a program of the build, and gives the finished process."""

    def run(name, *words, **options):
        command = [BUILD / "bin" / name, *map(str, words)]
        return subprocess.run(command, capture_output=True, timeout=600, **options)

    return run
