"""These tests meet the packages as a user does: outside the checkout, and without the build tree."""

import os

import pytest

from outside import BUILD


@pytest.fixture(scope="session", autouse=True)
def away_from_the_build(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ["PYTHONPATH", "LD_LIBRARY_PATH", "RT_COMPILER_DIR", "RT_PYTHON", "DESTDIR"]:
            patch.delenv(name, raising=False)
        folders = os.environ["PATH"].split(os.pathsep)
        patch.setenv("PATH", os.pathsep.join(f for f in folders if f != str(BUILD / "bin")))
        patch.setenv("RT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
