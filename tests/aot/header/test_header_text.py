"""The header compiles whatever names, docstrings and record layouts an author has."""

import re
import shutil
import subprocess

import pytest

from cubinet._frontends.numba_cuda import parameter_layout
from cubinet._header import check_function, render
from support.cuda_cpp import compile_cuda

NAMES = [
    *["class", "int", "new", "restrict", "linux", "errno", "NULL", "I", "M_PI", "stdin"],
    *["__LINE__", "_Bool", "_", "cudaStreamLegacy", "cubinet_bool", "cubinet_packed", "threadIdx"],
    *["énergie", "energie", "θ", "粒子", "x", "x_count", "class_", "padding8", "move", "offsetof"],
]
FIELD_NAMES = [*NAMES, "", "2nd", "a b", "a-b", "*/", "@", 'say "hi"\n']
DOC = (
    "Ends */ early /* or /*/ never, é θ \0 \x1b[2J \u202e \ud800 ??/\n"
    "#error no\\\n/ *\\ \n/\r\n\f//\\"
)
WARNINGS = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only"]


def number(kind, size):
    return {"kind": kind, "name": f"{kind}{8 * size}", "size": size, "alignment": size}


def record(size, *fields):
    fields = [dict(zip(("name", "offset", "type", "shape"), each, strict=True)) for each in fields]
    return {"kind": "record", "name": "Record", "size": size, "alignment": 1, "fields": fields}


def array(item, ndim=1, layout="C"):
    return {"kind": "array", "name": "array", "item": item, "ndim": ndim, "layout": layout}


F8, I1, I4 = number("float", 8), number("int", 1), number("int", 4)
NONE = {"kind": "none", "name": "none"}
BYTES = {"kind": "bytes", "name": "bytes3", "size": 3, "alignment": 1}
TEXT = {"kind": "text", "name": "text2", "size": 8, "alignment": 4}
PACKED = record(13, ("flag", 0, I1, []), ("x", 1, F8, []), ("n", 9, I4, []))
RECORDS = [
    PACKED,
    record(12, ("x", 0, F8, []), ("n", 8, I4, [])),  # C would pad its end
    record(64, ("a", 8, I1, []), ("b", 32, F8, [])),
    record(8, ("whole", 0, F8, []), ("half", 4, I4, []), ("nothing", 8, F8, [0])),
    record(59, ("inner", 0, PACKED, [2]), ("grid", 26, I4, [2, 3]), ("z", 51, F8, [])),
    record(11, ("tag", 0, BYTES, []), ("label", 3, TEXT, [])),
    record(12, ("z", 4, number("complex", 8), [])),
    record(16 * len(FIELD_NAMES), *((n, 16 * i, F8, []) for i, n in enumerate(FIELD_NAMES))),
    record(0),
]


def kernel(name, arguments, types):
    """A kernel that takes vectors."""
    parts = ["zero", "zero", "count", "itemsize", "data", "extent", "stride"]
    parameters = [
        {"place": [i], "part": part, "offset": 56 * i + 8 * j, "size": 8}
        | ({"axis": 0} if j > 4 else {})
        for i in range(len(types))
        for j, part in enumerate(parts)
    ]
    signature = {"text": DOC, "types": types, "parameters": parameters, "cooperative": True}
    return {
        "name": name,
        "doc": DOC,
        "arguments": [{"name": each} for each in arguments],
        "shapes": {"x": ["*/", 3]},
        "over": ["*/"],
        "block": [32, 1, 1],
        "signatures": [signature | {"variants": [{"entry": f'{name}"\\??/'}]}],
    }


def function(name, arguments, types, returns=NONE):
    arguments = [{"name": each} for each in arguments]
    return {
        "name": name,
        "doc": DOC,
        "text": DOC,
        "arguments": arguments,
        "types": types,
        "parameters": parameter_layout.parameters(types),
        "returns": returns,
    }


def header(module="mylib._kernels", kernels=(), functions=()):
    kernels = {each["name"]: each for each in kernels}
    functions = {each["name"]: each for each in functions}
    return render({"module": module, "kernels": kernels, "functions": functions})


@pytest.fixture(scope="module")
def awkward():
    enum = {"kind": "enum", "name": "Fläche", "item": I4, "members": {"int": 1, "é": -2, "e": 3}}
    pair = {"kind": "tuple", "name": "pair", "items": [I1, F8]}
    vectors = [array(F8)] * len(NAMES)
    return header(
        "bibliothèque._2d",
        [kernel(name, [name], [array(RECORDS[-2])]) for name in NAMES]
        + [kernel("everything", NAMES, vectors), kernel("nothing", [], [])],
        [
            function("move", NAMES, vectors),
            function("scalars", NAMES, [number("bool", 1)] * len(NAMES), pair),
            function("records", NAMES[: len(RECORDS)], RECORDS),
            function("others", "abcd", [enum, pair, array(BYTES, 2, "F"), array(TEXT, 0)], enum),
            function("constant", [], [], F8),
        ],
    )


def check(command, source, suffix, folder):
    (folder / "test.h").write_text(source, encoding="utf-8")
    (folder / f"test{suffix}").write_text('#include "test.h"\n')
    result = subprocess.run([*command, f"test{suffix}"], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0 and not result.stderr, result.stderr


@pytest.mark.parametrize("standard", ["c11", "gnu17", "c++11", "gnu++20"])
def test_compiles_as_c_and_cpp(awkward, standard, tmp_path):
    includes = "".join(f"#include <{h}.h>\n" for h in ["complex", "errno", "math", "stdio"])
    suffix = ".cpp" if "++" in standard else ".c"
    check(["cc", f"-std={standard}", *WARNINGS], includes + awkward * 2, suffix, tmp_path)


def test_compiles_under_nvrtc(awkward):
    source = '#include "k.h"\n__global__ void run(double *out) { *out = constant(); }'
    assert b"constant" in compile_cuda(source, {"k.h": awkward})


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_compiles_under_nvcc_with_a_field_named_after_each_of_its_macros(awkward, tmp_path):
    (tmp_path / "empty.cu").touch()
    defined = subprocess.check_output(["nvcc", "-E", "-Xcompiler=-dM", tmp_path / "empty.cu"])
    macros = re.findall(r"#define (\w+)", defined.decode())
    assert len(macros) > 1000
    fields = record(len(macros), *((name, i, I1, []) for i, name in enumerate(macros)))
    source = awkward + header(functions=[function("macros", ["fields"], [fields])])
    check(["nvcc", "-dc", "-Werror=all-warnings"], source, ".cu", tmp_path)


def test_a_function_has_the_parameters_that_the_manifest_lists():
    parameters = [
        {"place": [0], "part": "data", "offset": 0, "size": 8},
        {"place": [0], "part": "extent", "axis": 0, "offset": 8, "size": 8},
    ]
    text = header(functions=[function("move", ["x"], [array(F8)]) | {"parameters": parameters}])
    assert "void move(double *x, long long x_extent0);" in text


def test_two_modules_share_a_record_type(tmp_path):
    first = header("a._kernels", functions=[function("move", ["p"], [PACKED])])
    second = header("b._kernels", functions=[function("score", ["q"], [PACKED])])
    source = "score_q_t *same(move_p_t *p) { return p; }\n"
    check(["cc", *WARNINGS], first + second + source, ".c", tmp_path)


def test_a_compiler_that_lays_a_record_out_differently_is_stopped(tmp_path):
    text = header(functions=[function("move", ["p"], [PACKED])])
    with pytest.raises(AssertionError, match="static assertion failed"):
        check(["cc", *WARNINGS], text.replace("pack(push, 1)", "pack(push, 8)"), ".c", tmp_path)


@pytest.mark.parametrize("name", ["double", "new", "norm", "sinf", "rand", "max", "EOF", "énergie"])
def test_a_function_that_cuda_cpp_cannot_declare_is_refused(name):
    with pytest.raises(ValueError, match=f"'{name}' cannot be the name of a C function"):
        check_function(name, [], NONE)


@pytest.mark.parametrize("name", ["add", "step", "distance", "normalize", "sine", "_move", "Move"])
def test_an_ordinary_name_is_accepted(name):
    check_function(name, [array(BYTES), PACKED], F8)
    compile_cuda('#include "k.h"', {"k.h": header(functions=[function(name, ["x"], [F8])])})


@pytest.mark.parametrize(
    ("types", "returns", "message"),
    [
        ([BYTES], NONE, "cannot pass bytes3 by value"),
        ([{"kind": "tuple", "items": [F8, TEXT]}], NONE, "cannot pass text2 by value"),
        ([], array(F8), "cannot return array"),
        ([], {"kind": "tuple", "items": [F8, array(F8)]}, "cannot return array"),
        ([], {"kind": "optional", "name": "optional", "item": F8}, "cannot return optional"),
    ],
)
def test_a_type_with_no_c_form_is_refused(types, returns, message):
    with pytest.raises(ValueError, match=message):
        check_function("move", types, returns)
