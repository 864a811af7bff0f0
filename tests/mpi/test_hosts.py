"""Which MPI a process gets, and who starts and ends it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import libruntime as rt


def test_a_c_host_with_its_own_mpi(mpi, compiled, root):
    libraries = Path(shutil.which("rt")).parents[1] / "lib"
    linking = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lruntime", "-pthread"]
    source = root / "tests/mpi/host.c"
    subprocess.run([f"mpicc.{mpi.name}", f"-I{root}/include", source, *linking], check=True)
    output = mpi(4, "./a.out", compiled("collectives"))
    for rank in range(4):
        assert f"{rank} world: 4 ranks add up to 6\n" in output
        assert f"{rank} half: 2 ranks add up to {2 + rank % 2 * 2}\n" in output
        assert f"{rank} thread: @sum_of_buffers: only the thread that started MPI may" in output
        assert f"{rank} finalized: @sum_of_buffers: MPI cannot be used after MPI_Final" in output


def test_without_mpi_all_else_works_and_the_error_says_what_to_install(compiled):
    # The loader stops at the first file of a name, and these are not libraries.
    for name in ["libmpi.so", "libmpi.so.12", "libmpich.so.12", "libmpi.so.40"]:
        Path(name).touch()

    def run(*words):
        command = ["rt", "run", compiled("dialect"), "-f", *words]
        environment = os.environ | {"LD_LIBRARY_PATH": os.getcwd()}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    assert run("alone", "7").stdout == "7\n"
    assert "install MPICH or Open MPI (on Debian, the package mpich or" in run("place").stderr
    assert "install Open MPI" in run("place", "--mpi-library", "openmpi").stderr
    assert "libm.so.6: is no MPI" in run("place", "--mpi-library", "libm.so.6").stderr


def test_a_process_alone_is_one_rank_and_keeps_its_first_mpi(compiled):
    script = """if True:
        import sys, libruntime as rt
        has_mpi = lambda: "/libmpi" in open("/proc/self/maps").read()
        module = rt.load(sys.argv[1], mpi_library="mpich")
        print(module["alone"](1), has_mpi(), *module["place"](), has_mpi())
        try:
            rt.load(sys.argv[1], mpi_library="openmpi")["place"]()
        except rt.Error as error:
            print(error)"""
    output = subprocess.check_output([sys.executable, "-c", script, compiled("dialect")], text=True)
    assert output.startswith("1 False 0 1 True\n")
    assert "option is 'openmpi', but the process already has the MPI in" in output


def test_a_message_of_more_than_two_gibibytes(mpi, compiled):
    if "RT_TEST_LARGE_MESSAGES" not in os.environ:
        pytest.skip("it needs 5 GiB of memory: set RT_TEST_LARGE_MESSAGES")
    script = """if True:
        import sys, numpy as np, libruntime as rt
        module = rt.load(sys.argv[1])
        data = np.zeros((1, 2**31 + 5), np.int16)
        marks = [0, 2**29, 2**30 + 1, 2**31 - 1, 2**31 + 4]
        if module["place"]()[0] == 0:
            data[0, marks] = 1, 2, 3, 4, 5
            module["send"](data, 1, 0)
        else:
            module["recv"](data, 0, 0)
            print(*data[0, marks])"""
    assert mpi(2, sys.executable, "-c", script, compiled("dialect")) == "1 2 3 4 5\n"


@pytest.mark.parametrize(
    ("sharding", "message"),
    [
        ("[[], [0]]", "splits dimension 1 of a tensor of rank 1"),
        ("[[3]]", "names axis 3 of a grid of rank 1"),
        ("[[0]] sharded_dims_offsets = [0, 4]", "offset"),
        ("[[0]] halo_sizes = [1, 1, 1, 1]", "halo sizes"),
    ],
)
def test_a_sharding_that_does_not_fit_is_a_compile_error(sharding, message):
    source = f"""
      shard.grid @ranks(shape = 2)
      func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {{
        %sharding = shard.sharding @ranks split_axes = {sharding} : !shard.sharding
        %part = shard.shard %x to %sharding : tensor<4xf32>
        return %part : tensor<4xf32>
      }}"""
    with pytest.raises(rt.Error, match=message) as caught:
        rt.compile(source)
    assert caught.value.code == rt.Code.COMPILE
