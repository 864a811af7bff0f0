"""The runner of torch-mlir's suite outlives tests that raise, crash or hang."""

from helpers import TESTS, run_python


def test_each_test_gets_a_verdict():
    printed = run_python(f"""
        import os, signal, sys, time, types
        sys.path.insert(0, {str(TESTS / "torch_mlir_suite")!r})
        from isolation import run_isolated

        def work(name):
            if name == "raises":
                raise ValueError("no")
            if name == "crashes":
                os.write(2, b"last words")
                os.kill(os.getpid(), signal.SIGSEGV)
            while name == "spins":
                pass
            if name == "sleeps":
                time.sleep(600)
            return "wrong" if name == "fails" else None

        limits = dict(passes=60, raises=60, crashes=60, spins=0.1, sleeps=0.1, fails=60)
        tests = [types.SimpleNamespace(unique_name=n, timeout_seconds=s) for n, s in limits.items()]
        for verdict in sorted(run_isolated(tests, work, jobs=2, tests_per_child=3)):
            print(verdict)
    """)
    assert printed.splitlines() == [
        r"('crashes', 'crash: SIGSEGV\nlast words')",
        "('fails', 'wrong')",
        "('passes', None)",
        "('raises', 'ValueError: no')",
        "('sleeps', 'timeout: no result in 0.1 s')",
        "('spins', 'timeout: no result in 0.1 s')",
    ]
