"""Starts ranks under both MPIs, on this machine alone."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

import libruntime as rt

HERE = Path(__file__).resolve().parent

# Shared memory and the loopback only. There may be more ranks than cores.
ENVIRONMENT = {
    "UCX_TLS": "self,sm",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_orte_abort_timeout": "0",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "HWLOC_COMPONENTS": "-opencl,-gl,-pci",
    "OPENBLAS_NUM_THREADS": "1",
}
FLAGS = {
    "mpich": ["-launcher", "fork", "-iface", "lo"],
    "openmpi": ["--oversubscribe", "--bind-to", "none"],
}
LIBRARIES = {"mpich": "libmpich.so.12", "openmpi": "libmpi.so.40"}
TIMED_OUT = (124, 137)


class Mpi:
    def __init__(self, name, environment):
        self.name = name
        self.environment = environment

    def run(self, ranks, *words):
        """The finished launcher, which ends its ranks if they take too long."""
        command = [f"mpirun.{self.name}", *FLAGS[self.name], "-n", ranks, *words]
        done = subprocess.run(
            ["timeout", "--kill-after=10", "240", *map(str, command)],
            env=os.environ | self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode not in TIMED_OUT, f"the job hung:\n{done.stdout}{done.stderr}"
        return done

    def __call__(self, ranks, *words):
        """The output of a job that must succeed."""
        done = self.run(ranks, *words)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="session", params=list(FLAGS))
def mpi(request, tmp_path_factory):
    environment = {"MPI4PY_LIBMPI": LIBRARIES[request.param]}
    if request.param == "mpich":
        # mpi4py's wheel looks for MPICH under its usual name, which Debian has changed.
        folder = tmp_path_factory.mktemp("libraries")
        installed = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), LIBRARIES["mpich"])
        (folder / "libmpi.so.12").symlink_to(installed)
        environment["LD_LIBRARY_PATH"] = str(folder)
    return Mpi(request.param, environment)


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        patch.setenv("RT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def root():
    return HERE.parents[1]


@pytest.fixture(scope="session")
def compiled(environment, tmp_path_factory):
    """`compiled(name)` is the path of a program's .rtm file, which serves both MPIs."""
    folder = tmp_path_factory.mktemp("modules")

    def compiled(name):
        path = folder / f"{name}.rtm"
        if not path.exists():
            rt.compile(HERE / "programs" / f"{name}.mlir", load=False).save(path)
        return path

    return compiled
