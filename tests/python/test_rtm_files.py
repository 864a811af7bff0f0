"""Saved modules, taken apart as docs/rtm-format.md describes them."""

import io
import struct
import zlib

import numpy as np
import pytest

import libruntime as rt

MAGIC = b"\x89RTM\r\n\x1a\n"
WEIGHTS = np.random.default_rng(0).standard_normal(5000).astype(np.float32)
SOURCE = f"""
func.func @weight(%i: index) -> f32 {{
  %all = arith.constant dense<"0x{WEIGHTS.tobytes().hex()}"> : tensor<5000xf32>
  %one = tensor.extract %all[%i] : tensor<5000xf32>
  return %one : f32
}}
func.func @same(%x: tensor<?x3xi16>) -> tensor<?x3xi16> {{
  return %x : tensor<?x3xi16>
}}
"""


class Reader(io.BytesIO):
    def numbers(self, layout):
        return struct.unpack("<" + layout, self.read(struct.calcsize("<" + layout)))

    def bytes(self):
        return self.read(*self.numbers("Q"))

    def list(self, item):
        return [item() for _ in range(*self.numbers("Q"))]


def encode_bytes(data):
    return struct.pack("<Q", len(data)) + data


def split(module):
    reader, sections = Reader(module), []
    reader.seek(24)
    while reader.tell() < len(module):
        sections.append((*reader.numbers("4sI"), reader.bytes()))
    return sections


def join(sections, version=1):
    body = b"".join(struct.pack("<4sI", *head) + encode_bytes(data) for *head, data in sections)
    return MAGIC + struct.pack("<IIQ", version, zlib.crc32(body), 24 + len(body)) + body


def payloads(module, wanted):
    return [payload for kind, _, payload in split(module) if kind == wanted]


def needing(module, feature):
    """The module, with one more feature needed by its first variant."""
    sections = split(module)
    position = [kind for kind, _, _ in sections].index(b"VARI")
    reader = Reader(sections[position][2])
    names = encode_bytes(reader.bytes()) + encode_bytes(reader.bytes())
    features = [*reader.list(reader.bytes), feature]
    listed = struct.pack("<Q", len(features)) + b"".join(map(encode_bytes, features))
    sections[position] = (b"VARI", 1, names + listed)
    return join(sections)


@pytest.fixture(scope="module")
def saved():
    return rt.compile(SOURCE).to_bytes()


def test_the_bytes_are_as_documented(saved):
    assert join(split(saved)) == saved
    assert payloads(saved, b"OBJT")[0].startswith(b"\x7fELF")
    [constants] = payloads(saved, b"CNST")
    assert WEIGHTS.tobytes() in constants
    assert saved.index(constants) % 64 == 0

    function = Reader(payloads(saved, b"FUNC")[1])
    assert function.bytes() == b"same"
    [argument] = map(Reader, function.list(function.bytes))
    assert argument.bytes() == b"tensor<?x3xi16>"
    assert argument.numbers("III?") == (3, 3, 1 | 2, True)
    assert argument.list(lambda: argument.numbers("q")[0]) == [-(2**63), 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda module: b"", "it is empty"),
        (lambda module: module[:10], "truncated"),
        (lambda module: module[:-1], "truncated"),
        (lambda module: module + b"\n", "damaged"),
        (lambda module: module[:-9] + bytes([module[-9] ^ 1]) + module[-8:], "checksum"),
        (lambda module: module.replace(b"\n", b"\r\n"), "text mode"),
        (lambda module: SOURCE.encode(), "MLIR, which must be compiled"),
        (lambda module: join(split(module), version=2), "newer libruntime"),
        (lambda module: join([*split(module), (b"GPUK", 1, b"")]), "newer libruntime.*GPUK"),
        (lambda module: needing(module, b"avx9000"), "cannot run the module.*needs avx9000"),
    ],
)
def test_a_bad_file_is_a_clear_error(saved, tmp_path, change, message):
    path = tmp_path / "bad é.rtm"
    path.write_bytes(change(saved))
    with pytest.raises(rt.Error, match=f"bad é.rtm: .*{message}") as caught:
        rt.load(path)
    assert caught.value.code == rt.Code.ARTIFACT


def test_later_additions_are_skipped(saved):
    grown = [
        (kind, flags, payload + b"new" if kind in (b"FUNC", b"VARI") else payload)
        for kind, flags, payload in split(saved)
    ]
    module = rt.load(join([(b"NOTE", 0, b"hello"), *grown]))
    assert module["weight"](4321) == WEIGHTS[4321]


def test_a_variant_that_does_not_fit_is_passed_over():
    both = rt.compile(SOURCE, target="cpu:x86-64-v2,cpu:x86-64").to_bytes()
    assert len(payloads(both, b"VARI")) == 2
    assert rt.load(needing(both, b"avx9000"))["weight"](7) == WEIGHTS[7]


def test_compiling_a_module_says_to_load_it(saved):
    with pytest.raises(rt.Error, match="must be loaded rather than compiled"):
        rt.compile(saved)
