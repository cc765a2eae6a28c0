"""What the manifest says about arguments: their parameters, and whether they are written."""

import pytest

from support.compiling import compile_source

SOURCE = """
import enum

class Mode(enum.IntEnum):
    OFF = 0
    ON = 1

POINT = np.dtype([("id", "i2"), ("xy", "f8", (2,))], align=True)
SCALE = 2

@cubinet.export(
    "(b1, i2, c8, Tuple([f2, UniTuple(u1, 2)]), POINT, IntEnumMember(Mode, i8), none,"
    " Optional(f4), NPDatetime('ms'), CPointer(f4), f8[::1, :])"
)
@cuda.jit
def kinds(flag, small, z, nested, point, mode, nothing, maybe, when, pointer, matrix, last=1.5):
    "Every kind."
    matrix[0, 0] = point.xy[0] + pointer[0] + last * SCALE

@cubinet.export("(T[::1], I)", types={"T": ["f4", np.float64], "I": [types.int32, "i8"]})
@cuda.jit
def generic(x, n):
    x[0] = n

@cuda.jit(device=True)
def store(array, value):
    array[0] = value

@cubinet.export("(" + "i4[:], " * 8 + "UniTuple(i4[::1], 2), POINT[::1], POINT[::1])")
@cuda.jit
def effects(read, sized, atomic, helper, view, left, right, sliced, pair, records, marked):
    cuda.atomic.add(atomic, 0, read[0])
    store(helper, len(sized))
    view[1:][0] = records[0].id
    (left if read[1] else right)[0] = 1
    for value in sliced[::2]:
        pair[1][0] += value + pair[0][0]
    marked[0].xy[1] = 2

WIDTH = 3

@cuda.jit("(i8[::1],)")
def early(x):
    x[0] = WIDTH

WIDTH = 4

@cubinet.export(types.void(types.int64[::1]))
@cuda.jit
def late(x):
    x[0] = WIDTH

@cuda.jit
def forgotten(x):
    pass

class Holder:
    @staticmethod
    @cuda.jit("(f4,)")
    def member(x):
        pass

@__import__("numba").guvectorize(["(f4[:], f4[:])"], "(n)->(n)", target="cuda")
def not_a_kernel(x, out):
    out[0] = x[0]

@cubinet.export(block=(16, 16))
@cuda.jit("(f4,)", launch_bounds=128)
def crowded(x):
    pass

@cubinet.export
@cuda.jit("i8(i8)", device=True)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
"""


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return compile_source(SOURCE, tmp_path_factory.mktemp("manifest"), "sm_80 compute_80")


def test_parameters_follow_numbas_layout(module):
    (signature,) = module.manifest["kernels"]["kinds"]["signatures"]
    found = [(p["place"], p["part"], p["offset"], p["size"]) for p in signature["parameters"]]
    assert found[:14] == [
        ([0], "value", 0, 1), ([1], "value", 2, 2), ([2], "real", 4, 4), ([2], "imag", 8, 4),
        ([3, 0], "value", 12, 2), ([3, 1, 0], "value", 14, 1), ([3, 1, 1], "value", 15, 1),
        ([4], "value", 16, 8), ([5], "value", 24, 8), ([6], "zero", 32, 8),
        ([7], "value", 40, 4), ([7], "present", 44, 1), ([8], "value", 48, 8),
        ([9], "value", 56, 8),
    ]  # fmt: skip
    parts = [part for _, part, _, _ in found[14:]]
    assert parts == ["zero", "zero", "count", "itemsize", "data", *["extent"] * 2, *["stride"] * 2]


def test_types_and_defaults(module):
    kernel = module.manifest["kernels"]["kinds"]
    types = kernel["signatures"][0]["types"]
    assert [(f["name"], f["offset"], f["shape"]) for f in types[4]["fields"]] == [
        ("id", 0, []),
        ("xy", 8, [2]),
    ]
    assert types[5]["members"] == {"OFF": 0, "ON": 1}
    assert (types[8]["unit"], types[10]["layout"]) == ("ms", "F")
    assert types[11] == {"kind": "omitted", "name": "omitted", "value": {"float": "1.5"}}
    assert [types[index]["written"] for index in (4, 9, 10)] == [False, False, True]
    assert (kernel["doc"], kernel["captured"]) == ("Every kind.", {"SCALE": "2"})


def test_every_combination_of_type_variables(module):
    texts = [s["text"] for s in module.manifest["kernels"]["generic"]["signatures"]]
    assert texts == [f"(float{f}[::1], int{i})" for f in (32, 64) for i in (32, 64)]


def test_which_arrays_are_written(module):
    kernel = module.manifest["kernels"]["effects"]
    names = [argument["name"] for argument in kernel["arguments"]]
    types = dict(zip(names, kernel["signatures"][0]["types"], strict=True))
    assert [item["written"] for item in types.pop("pair")["items"]] == [False, True]
    written = [name for name, kind in types.items() if kind["written"]]
    assert written == ["atomic", "helper", "view", "left", "right", "marked"]


@pytest.mark.parametrize(("name", "width"), [("early", 3), ("late", 4)])
def test_globals_freeze_when_the_jit_would_freeze_them(module, name, width):
    kernel = module.manifest["kernels"][name]
    ptx = module.code[kernel["signatures"][0]["variants"][-1]["images"][-1]["sha256"]]
    assert kernel["captured"] == {"WIDTH": str(width)}
    assert f", {width};".encode() in ptx


def test_a_kernel_with_no_signature_is_reported(module):
    assert "forgotten" not in module.manifest["kernels"]
    assert any(note.message.startswith("forgotten has no signature") for note in module.advice)


def test_a_kernel_with_no_global_name_is_reported(module):
    (note,) = [note for note in module.advice if "no global" in note.message]
    assert note.message.startswith("Holder.member is left out")


def test_a_block_that_cannot_launch_is_reported(module):
    (note,) = [note for note in module.advice if "'block'" in note.message]
    assert note.message.startswith("crowded(float32) has a 'block' of 256 threads, but only 128")


def test_an_exported_device_function_may_call_itself(module):
    ptx = module.code[module.manifest["functions"]["fibonacci"]["images"][0]["sha256"]]
    assert b"call" in ptx
    assert b".extern .func" not in ptx
