"""The public interfaces only grow; and the guard notices each kind of break."""

import shutil
from pathlib import Path

import pytest

import libruntime as rt
import surfaces
from surfaces import LIBRARY, ROOT, SURFACES, broken, unrecorded


@pytest.mark.parametrize("name", SURFACES)
def test_it_is_as_recorded(name):
    facts = SURFACES[name]()
    assert facts
    assert not broken(name, facts), "these were promised: see docs/compatibility.md"
    assert not unrecorded(name, facts), "if these are meant to last, run 'make record-interface'"


def test_removing_an_export_is_noticed(tmp_path):
    library = tmp_path / "libruntime.so"
    library.write_bytes(LIBRARY.read_bytes().replace(b"\0rt_call\0", b"\0rt_gone\0"))
    assert broken("exports", surfaces.exports(library)) == ["export rt_call"]


@pytest.fixture
def edited(tmp_path):
    """`edited(folder, old, new)` is a copy of the folder, with the one `old` in it replaced."""

    def edited(folder, old, new):
        copy = Path(shutil.copytree(ROOT / folder, tmp_path / folder))
        (file,) = [file for file in copy.rglob("*.h") if old in file.read_text()]
        file.write_text(file.read_text().replace(old, new, 1))
        return copy

    return edited


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("  void *allocated;\n  void *aligned;", "  void *aligned;\n  void *allocated;", ["field rt_memref_header.aligned", "field rt_memref_header.allocated"]),
        ("uint64_t reserved[3];", "uint64_t reserved[4];", ["struct rt_value"]),
        ("int16_t i16;", "int32_t i16;", ["field rt_value.as.i16"]),
        ("#define RT_DYNAMIC INT64_MIN", "#define RT_DYNAMIC (-1)", ["constant RT_DYNAMIC"]),
        ("RT_F64 = 14", "RT_F64 = 40", ["enum RT_F64"]),
        ("size_t rt_element_size(", "int rt_element_size(", ["function rt_element_size"]),
        ("int (*rt_progress_callback)(", "int (*rt_progress_callback)(int extra, ", ["type rt_progress_callback"]),
    ],
)  # fmt: skip
def test_a_change_of_the_headers_is_noticed(edited, old, new, lost):
    facts = surfaces.c_headers(edited("include", old, new))
    assert [fact.split(":")[0] for fact in broken("c_headers", facts)] == lost


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("uint64_t reserved[3];", "uint64_t fresh;\n  uint64_t reserved[2];"),
        ("} rt_backend;", "  void (*fresh)(void);\n} rt_backend;"),
        ("} rt_parameter;", "  int fresh;\n} rt_parameter;"),
    ],
)
def test_growth_is_no_break(edited, old, new):
    facts = surfaces.c_headers(edited("include", old, new))
    assert not broken("c_headers", facts)
    assert any(".fresh: " in fact for fact in unrecorded("c_headers", facts))


def test_a_shifted_table_of_services_is_noticed(edited):
    folder = edited("src/artifact", "struct Services {", "struct Services {\n  void *first;")
    lost = broken("generated_code", surfaces.generated_code(folder.parent))
    assert lost and all(fact.startswith("field Services.") for fact in lost)


def test_a_renamed_python_parameter_is_noticed(monkeypatch):
    monkeypatch.setattr(rt, "dump", lambda source, stage, **options: "")
    lost = broken("python", surfaces.python())
    assert lost == ["libruntime.dump(after)", "libruntime.dump(after): position 1"]
