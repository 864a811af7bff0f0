"""Shuffles in code where the lanes of a subgroup go different ways."""

import numpy as np
import pytest

import libruntime as rt
from test_gpu_targets import launch

M = "memref<?xi32>"
START = f"""%one = arith.constant 1 : i32
    %four = arith.constant 4 : i32
    %c4 = arith.constant 4 : index
    %quad = arith.divui %t, %c4 : index
    %x = memref.load %a[%t] : {M}"""


@pytest.fixture
def run_kernel(compile_for_gpu, device):
    if device.startswith("level_zero"):
        pytest.skip("SPIR-V's shuffles need the whole subgroup")

    def run_kernel(body, a):
        end = f"gpu.barrier \n memref.store %y, %a[%t] : {M}"
        compile_for_gpu(launch(f"%a: {M}", f"{START}\n{body}\n{end}", threads=44))["f"](a)
        return a

    return run_kernel


def test_some_runs_of_lanes_shuffle_while_others_wait_at_a_barrier(run_kernel):
    body = """%odd = arith.index_cast %quad : index to i1
        %y = scf.if %odd -> i32 {
          %s, %valid = gpu.shuffle xor %x, %one, %four : i32
          scf.yield %s : i32
        } else {
          scf.yield %x : i32
        }"""
    t = np.arange(44, dtype=np.int32)
    assert run_kernel(body, t.copy()).tolist() == np.where(t // 4 % 2, t ^ 1, t).tolist()


def test_runs_of_lanes_leave_nested_loops_at_different_times_and_meet_again(run_kernel):
    body = """%c2 = arith.constant 2 : index
        %y = scf.for %round = %c0 to %c2 step %c1 iter_args(%start = %x) -> i32 {
          %sum = scf.for %i = %round to %quad step %c1 iter_args(%own = %start) -> i32 {
            %s, %valid = gpu.shuffle xor %own, %one, %four : i32
            %next = arith.addi %s, %x : i32
            scf.yield %next : i32
          }
          %whole = gpu.subgroup_reduce add %sum cluster(size = 8) : (i32) -> i32
          scf.yield %whole : i32
        }"""
    t = y = np.arange(44, dtype=np.int32)
    for first in range(2):
        for i in range(first, 11):
            y = np.where(i < t // 4, y[t ^ 1] + t, y)
        y = np.add.reduceat(y, t[::8])[t // 8]
    assert run_kernel(body, t.copy()).tolist() == y.tolist()


def test_a_thread_that_fails_in_a_loop_of_shuffles_hangs_no_other(run_kernel):
    body = f"""%y = scf.for %i = %c0 to %quad step %c1 iter_args(%own = %x) -> i32 {{
          %at = arith.index_cast %own : i32 to index
          %found = memref.load %a[%at] : {M}
          %s, %valid = gpu.shuffle xor %found, %one, %four : i32
          scf.yield %s : i32
        }}"""
    a = np.zeros(44, np.int32)
    a[21] = 99
    with pytest.raises(rt.Error, match="index 99 is out of bounds"):
        run_kernel(body, a)
