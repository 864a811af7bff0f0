"""pytest.raises, without the time that each rank would take to import pytest."""

import re
from contextlib import contextmanager

import libruntime as rt


@contextmanager
def raises(pattern, code):
    try:
        yield
    except rt.Error as error:
        assert re.search(pattern, str(error)), str(error)
        assert error.code == code, (error.code, str(error))
    else:
        raise AssertionError(f"no error like {pattern!r}")
