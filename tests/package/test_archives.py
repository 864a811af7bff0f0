"""CPack's tarballs and .deb packages."""

import shutil
from pathlib import Path

import pytest

import portability
from outside import (
    BUILD,
    COMPILER_LICENCES,
    ENGINE_LICENCES,
    MODEL,
    SONAME,
    VERSION,
    assert_predicts,
    run,
)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    yield folder
    shutil.rmtree(folder)


def untar(dist, component):
    (tarball,) = dist.glob(f"libruntime-{component}-{VERSION}-linux-*.tar.gz")
    run("tar", "xf", tarball)
    return Path(f"libruntime-{VERSION}").resolve()


def deb_of(dist, component):
    (deb,) = dist.glob(f"libruntime-{component}_{VERSION}_*.deb")
    return deb


def undeb(dist, component):
    run("dpkg-deb", "--extract", deb_of(dist, component), "root")
    return Path("root/usr").resolve()


def licences(prefix, component):
    folder = prefix / "share" / "doc" / f"libruntime-{component}"
    assert "Apache License" in (folder / "copyright").read_text()
    return {file.name for file in folder.glob("licences/*") if file.stat().st_size > 500}


@pytest.mark.parametrize("unpack", [untar, undeb])
def test_the_components_add_up_to_a_prefix(dist, unpack):
    prefix = unpack(dist, "engine")
    assert {file.name for file in portability.binaries(prefix)} == {"rt", SONAME}
    assert licences(prefix, "engine") >= ENGINE_LICENCES
    engine = Path(shutil.copytree(prefix, "engine")).resolve()

    unpack(dist, "compiler")
    assert licences(prefix, "compiler") >= COMPILER_LICENCES
    assert portability.problems(prefix) == []
    run(prefix / "bin" / "rt", "compile", MODEL, "-o", "model.rtm")
    assert_predicts(engine / "bin" / "rt", "model.rtm")

    unpack(dist, "dev")
    (description,) = prefix.rglob("libruntime.pc")
    flags = run("pkg-config", "--cflags", "--libs", description).split()
    run("cc", MODEL.with_name("predict.c"), *flags)
    assert run("./a.out", "model.rtm", 0, 0, 0, 0) == "0.3315 0.5465 0.1220\n"
    shutil.rmtree(prefix)


def test_the_debs_depend_on_no_llvm(dist):
    def depends(component):
        field = run("dpkg-deb", "--field", deb_of(dist, component), "Depends")
        return [part.strip() for part in field.split(",")]

    names = {part.split()[0] for part in depends("engine")}
    assert names == {"libc6", "libgcc-s1", "libstdc++6", "zlib1g"}
    assert depends("compiler") == depends("dev") == [f"libruntime-engine (= {VERSION})"]
    assert "ldconfig" in run("dpkg-deb", "--info", deb_of(dist, "engine"), "triggers")
