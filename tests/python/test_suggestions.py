"""A misspelt stage, pass or target is answered with the one that was meant."""

import pytest

import libruntime as rt

SOURCE = "func.func @f() { return }"


@pytest.mark.parametrize(
    ("options", "meant"),
    [({"pipeline": "defualt"}, "default"), ({"target": "x86-64-v3"}, "cpu:x86-64-v3")],
)
def test_options(options, meant):
    with pytest.raises(rt.Error, match=f"did you mean '{meant}'"):
        rt.compile(SOURCE, **options)


@pytest.mark.parametrize(
    ("stage", "hint"), [("lvm", "did you mean 'llvm'"), ("nothing like it", "can follow: parse, ")]
)
def test_stages(stage, hint):
    with pytest.raises(rt.Error, match=hint):
        rt.dump(SOURCE, after=stage)
