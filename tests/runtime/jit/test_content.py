"""A kernel's digest changes with all that decides its code, and with nothing else."""

import ast
import gc
import json
import linecache
import re
import sys
import textwrap
import types

import numpy as np
import pytest

from cubinet._frontends.numba_cuda import patches
from cubinet_runtime.jit import content, content_captures, content_extensions

patches.restore_row_stack()

IMPORTS = """\
import collections, enum, functools, math, os, types as kinds
import numpy as np
from numba import cuda, njit, types
from numba.cuda.extending import intrinsic, overload, register_jitable
from numba.cuda.typing.templates import AbstractTemplate, ConcreteTemplate, infer_global
from cubinet_runtime.jit import content
def module(**members):
    made = kinds.ModuleType("numba.settings")
    vars(made).update(members)
    return made
"""
USES_G = "@cuda.jit\ndef k(x): x[0] = G\n"
CALLS_F = "@cuda.jit\ndef k(x): x[0] = f()\n"
TYPES_F = "def f(): pass\n@infer_global(f, typing_key='f')\n"
ASKS = "def f(): pass\n@overload(f)\ndef typer():\n    c = {}\n    return lambda: c\n" + CALLS_F

# In each, `$` stands for either of the two texts.
CHANGES = {
    "body": ("@cuda.jit\ndef k(x): x[0] = $", "1", "2"),
    "operator": ("@cuda.jit\ndef k(x): x[0] $ 1", "+=", "-="),
    "literal's type": ("@cuda.jit\ndef k(x): x[0] = $", "0", "0.0"),
    "order of arguments": ("@cuda.jit\ndef k($): x[0] = y", "x, y", "y, x"),
    "inner function": ("@cuda.jit\ndef k(x):\n    def f(): return $\n    x[0] = f()", "1", "2"),
    "default": ("D = $\n@cuda.jit\ndef k(x, y=D): x[0] = y", "1", "2"),
    "fastmath": ("@cuda.jit(fastmath=$)\ndef k(x): pass", "True", "False"),
    "opt": ("@cuda.jit(opt=$)\ndef k(x): pass", "True", "False"),
    "an option of 0": ("@cuda.jit(shared_memory_carveout=$)\ndef k(x): pass", "0", "None"),
    "launch bounds": ("@cuda.jit(launch_bounds=$)\ndef k(x): pass", "(32, 1)", "(32, 2)"),
    "global": ("G = $\n" + USES_G, "1", "2"),
    "bool or int": ("G = $\n" + USES_G, "1", "True"),
    "int or float": ("G = $\n" + USES_G, "1", "1.0"),
    "sign of zero": ("G = $\n" + USES_G, "0.0", "-0.0"),
    "last bit": ("G = $\n" + USES_G, "0.1", "math.nextafter(0.1, 1)"),
    "complex": ("G = $\n" + USES_G, "1j", "2j"),
    "width": ("G = np.$(1)\n" + USES_G, "float32", "float64"),
    "long text": ("G = 'a' * 99 + '$'\n" + USES_G, "a", "b"),
    "array's item": ("G = np.zeros(5000); G[2500] = $\n" + USES_G, "1", "2"),
    "array's shape": ("G = np.zeros($)\n" + USES_G, "(2, 3)", "(3, 2)"),
    "array's order": ("G = np.zeros((2, 2), order='$')\n" + USES_G, "C", "F"),
    "array's dtype": ("G = np.zeros(2, '$')\n" + USES_G, "i4", "u4"),
    "deep in tuples": ("G = (1, ((np.full(2, $),),))\n" + USES_G, "1", "2"),
    "field's name": ("G = collections.namedtuple('T', '$')(1, 2)\n" + USES_G, "a b", "b a"),
    "enum": ("G = enum.IntEnum('E', {'A': $})\n" + USES_G, "1", "2"),
    "Numba's type": ("G = types.$\n" + USES_G, "float32", "float64"),
    "NumPy's type": ("G = np.$\n" + USES_G, "float32", "float64"),
    "function of math": ("f = math.$\n" + CALLS_F, "sin", "cos"),
    "function of cuda": ("f = cuda.atomic.$\n" + CALLS_F, "min", "max"),
    "shadowed builtin": ("$\n@cuda.jit\ndef k(x): x[0] = min(1, 2)", "min = max", ""),
    "module's member": ("m = module(N=$)\n@cuda.jit\ndef k(x): x[0] = m.N", "1", "2"),
    "cell": ("k = (lambda v: cuda.jit(lambda x: x.fill(v)))($)", "1", "2"),
    "lambdas": ("f = [cuda.jit(lambda: 1), cuda.jit(lambda: 2)][$]\n" + CALLS_F, "0", "1"),
    "exec": ("exec('def f(): return $'); f = cuda.jit(f)\n" + CALLS_F, "1", "2"),
    "helper's option": ("f = cuda.jit(lambda: 1, fastmath=$)\n" + CALLS_F, "True", "False"),
    "helper's default": ("D = $\nf = cuda.jit(lambda a=D: a)\n" + CALLS_F, "1", "2"),
    "indirect": ("G = $\ng = njit(lambda: G)\nf = cuda.jit(lambda: g())\n" + CALLS_F, "1", "2"),
    "helper's signature": (
        "f = cuda.jit(lambda: 1.5)\ncontent.declare(f, (), types.$)\n" + CALLS_F, "int32", "float32"
    ),
    "value at a decorator": (
        "G = (np.full(1, $),)\nf = cuda.jit(lambda: G[0][0])\ncontent.declare(f, (), None)\n"
        "G[0][0] = 3\n" + CALLS_F, "1", "2",
    ),
    "value in a copy of a module's names": (
        "names = dict(vars(math), G=$); g = cuda.jit(eval('lambda: G', names))\n"
        "f = cuda.jit(lambda: g()); content.declare(f, (), None, live=False)\n"
        "names['G'] = 3\n" + CALLS_F, "1", "2",
    ),
    "type at a decorator": (
        "G = $\nf = cuda.jit(lambda: G(1))\ncontent.declare(f, (), None)\nG = np.int8\n" + CALLS_F,
        "types.float32", "np.float64",
    ),
    "function at a decorator": (
        "def make(g):\n    f = cuda.jit(lambda: g(1)); content.declare(f, (), None)\n"
        "    g = math.exp\n    return f\nf = make(math.$)\n" + CALLS_F, "sin", "cos",
    ),
    "value at an inlining": (
        "G = 0\nf = cuda.jit(lambda: G, inline='always')\ncontent.declare(f, (), None)\nG = $\n"
        + CALLS_F, "1", "2",
    ),
    "recursion": ("G = $\n@cuda.jit\ndef f(): return G and f()\n" + CALLS_F, "1", "2"),
    "register_jitable": ("G = $\nf = register_jitable(lambda: G)\n" + CALLS_F, "1", "2"),
    "overload": ("def f(): pass\noverload(f)(lambda: lambda: $)\n" + CALLS_F, "1", "2"),
    "intrinsic": ("G = $\nf = intrinsic(lambda context: G)\n" + CALLS_F, "1", "2"),
    "pattern": ("@cuda.jit\ndef k(x):\n    match x[0]:\n        case $: x[0] = 1", "False", "None"),
    "wrapped function's default": (
        "f = cuda.jit(functools.wraps(lambda a=$: 0)(lambda a=0: a))\n" + CALLS_F, "1", "2"
    ),
    "overload's option": (
        "def f(): pass\noverload(f, prefer_literal=$)(lambda: lambda: 1)\n" + CALLS_F,
        "True", "False",
    ),
    "template's method": (
        TYPES_F + "class T(AbstractTemplate):\n    def generic(*_): return types.$()\n" + CALLS_F,
        "int32", "float32",
    ),
    "template's attribute": (
        TYPES_F + "class T(AbstractTemplate):\n    result = types.$\n" + CALLS_F, "int8", "int32"
    ),
    "template's cases": (
        TYPES_F + "class T(ConcreteTemplate):\n    cases = [types.$()]\n" + CALLS_F, "int8", "int32"
    ),
    "reduction": ("from numba.cuda.kernels.reduction import _gpu_reduce_factory\n"
                  "k = _gpu_reduce_factory(lambda a, b: a $ b, types.int32)", "+", "*"),
}  # fmt: skip

SAME = {
    "comments and lines": ("$@cuda.jit\ndef k(x):\n    x[0] = 1", "", "# moved\n\n"),
    "unused global": ("G, H = 1, $\n" + USES_G, "1", "2"),
    "lto": ("@cuda.jit(lto=$)\ndef k(x): pass", "True", "False"),
    "value after a decorator": (
        "m = module(G=(np.ones(1),))\nf = cuda.jit(lambda: m.G[0][0])\n"
        "content.declare(f, (), None)\nm.G[0][0] = $; m = module(G=$)\n" + CALLS_F, "1", "2",
    ),
    "builtin that is hidden after a decorator": (
        "f = cuda.jit(lambda: max(1, 2))\ncontent.declare(f, (), None)\n$\n" + CALLS_F,
        "", "max = min",
    ),
    "unused extension": ("register_jitable(lambda: $)\nG = 1\n" + USES_G, "1", "2"),
}  # fmt: skip

OPAQUE = {
    "object": ("G = object()\n" + USES_G, "'G' of k is an object of the class object"),
    "objects in an array": ("G = np.array([None])\n" + USES_G, "ndarray"),
    "subclass": ("G = type('Odd', (int,), {})(1)\n" + USES_G, "Odd"),
    "module as a value": ("G = module(N=1)\n" + USES_G, "the module numba.settings"),
    "foreign function": ("f = cuda.declare_device('f', 'f4()')\n" + CALLS_F, "'f' of k"),
    "extension that looks": ("f = register_jitable(lambda: os.environ)\n" + CALLS_F, "os.environ"),
    "extension that reads": ("f = intrinsic(lambda c: np.load('a.npy'))\n" + CALLS_F, "np.load"),
    "extension that asks the GPU": (ASKS.format("cuda.get_current_device()"), "get_current_device"),
    "extension that reads a class": (
        "class P(collections.namedtuple('P', 'a')): N = 1\n" + ASKS.format("P.N"), "P.N"
    ),
    "extension that reads a private name": (
        "class P(collections.namedtuple('P', 'a')): _n = 1\n" + ASKS.format("P._n"), "P._n"
    ),
    "extension that reads an enum's member": (
        "E = enum.Enum('E', 'A'); E.A.sigma = 1\n" + ASKS.format("E.A.sigma"), "E.sigma"
    ),
    "extension that reads an error's class": (
        "class E(Exception): N = 1\n" + ASKS.format("E.N"), "E.N"
    ),
    "extension that reads a helper": (
        "h = cuda.jit(lambda: 1); h.weight = 1\n" + ASKS.format("h.weight"), "weight"
    ),
    "extension that reads an intrinsic": (
        "h = intrinsic(lambda context: 1); h.weight = 1\n" + ASKS.format("h.weight"), "weight"
    ),
    "overloaded object": (
        "class Force:\n    def __call__(self): return self.k\nf = Force(); f.k = 1\n"
        "overload(f)(lambda: (lambda k: lambda: k)(f()))\n" + CALLS_F, "the class Force",
    ),
    "linked file": ("@cuda.jit(link=['a.cu'])\ndef k(x): pass", "k links code"),
    "partial overload": ("def f(): pass\noverload(f)(functools.partial(lambda v: v, 1))\n"
                         + CALLS_F, "partial"),
    "cached overload": ("def f(): pass\noverload(f)(functools.cache(lambda: 1))\n" + CALLS_F,
                        "_lru_cache_wrapper"),
    "method as overload": ("def f(): pass\noverload(f)(kinds.MethodType(lambda v: v, 1))\n"
                           + CALLS_F, "class method"),
    "compiled unseen": ("f = cuda.jit(lambda: 1)\nf.overloads[()] = cuda.jit(lambda: 1)\n"
                        "f.overloads[()].entry_point = None\n" + CALLS_F, "was compiled before"),
}  # fmt: skip


@pytest.fixture
def define(tmp_path):
    """Runs a text as a new file of a new name, and gives its globals."""

    def define(text):
        path = tmp_path / f"file_{len([*tmp_path.iterdir()])}.py"
        path.write_text(IMPORTS + textwrap.dedent(text) + "\n")
        names = {"__name__": path.stem, "__file__": str(path), "path": path}
        exec(compile(path.read_text(), path, "exec"), names)
        return names

    return define


def digests(define, text, *fillings):
    kernels = [define(text.replace("$", filling))["k"] for filling in fillings]
    return [[content.describe(k, portable=mode).digest for k in kernels] for mode in (True, False)]


@pytest.mark.parametrize("case", CHANGES)
def test_every_kind_of_change_shows(define, case):
    text, one, other = CHANGES[case]
    for first, again, second in digests(define, text, one, one, other):
        assert first == again != second


@pytest.mark.parametrize("case", SAME)
def test_what_cannot_change_the_code_does_not(define, case):
    for first, second in digests(define, *SAME[case]):
        assert first == second


@pytest.mark.parametrize("case", OPAQUE)
def test_what_cannot_be_compared_is_named(define, case):
    text, reason = OPAQUE[case]
    with pytest.raises(content.OpaqueError, match=reason):
        content.describe(define(text)["k"])


def test_an_extension_may_use_the_names_of_a_dispatchers_own_attributes(define):
    kernel = define("""
        _cache, doc = {}, 1
        g = register_jitable(lambda particle: particle.frozen and len(_cache) + doc)
        f = cuda.jit(lambda particle: g(particle))
        content.declare(f, (), None)
        k = cuda.jit(lambda x: f(x[0]))
    """)["k"]
    assert "1" in content.describe(kernel).parts.values()


def test_code_from_a_file_has_one_digest_on_every_python(define):
    """CI runs this on two Pythons."""
    kernel = define("""
        N = 3
        @cuda.jit(device=True)
        def f(a, b=2):
            '''Comprehensions and calls compile differently in each release.'''
            return sum([math.sqrt(i) * N for i in range(a)]) if a > b else -1
        @cuda.jit
        def k(x): x[cuda.grid(1)] = f(np.int32(1))
    """)["k"]
    described = content.describe(kernel)
    assert "bytecode" not in json.dumps(described.parts)
    assert described.digest == "7dd40b912d53a6c16a167e5374927b7e"


KERNEL = "@cuda.jit\ndef k(x):\n    x[0] = cmath.exp(1 + 2).real\n"
SURROUNDINGS = {
    "other statements": "import cmath\nA = [\n1,\n]\n@njit\ndef g(): pass\n$def h(): pass",
    "import in a block": "try:\n    import cmath\nexcept ImportError:\n    pass\n$",
    "text that looks like code": "import cmath\n'''\nfrom here on\n@ home\n'''\n$",
    "line at the margin": "import cmath\n" + KERNEL.replace("+ ", "+\n"),
    "other branch": "import cmath\nif 0:\n    pass\nelse:\n" + textwrap.indent(KERNEL, "    "),
}


@pytest.mark.parametrize("case", SURROUNDINGS)
def test_the_rest_of_a_file_does_not_change_a_digest(define, case):
    texts = "import cmath\n" + KERNEL, SURROUNDINGS[case].replace("$", KERNEL)
    alone, among = (content.describe(define(text)["k"]) for text in texts)
    assert "bytecode" not in json.dumps(alone.parts) and among == alone


def test_other_functions_of_a_file_are_not_parsed(define, monkeypatch):
    text = SURROUNDINGS["other statements"].replace("$", KERNEL.replace("real", "imag"))
    kernel, parse, parsed = define(text)["k"], ast.parse, []
    monkeypatch.setattr(ast, "parse", lambda text: parsed.append(text) or parse(text))
    content.describe(kernel)
    monkeypatch.undo()
    assert [re.findall(r"def (\w+)", text) for text in parsed] == [["k"]]


@pytest.mark.parametrize("edit", ["x[0] = 2", "x[0] = ", None])
def test_a_file_that_changed_after_its_import_is_not_believed(define, edit):
    text = "@cuda.jit\ndef k(x): x[0] = 1"
    names, edited = define(text), define(text.replace("1", "2"))
    if edit:
        names["path"].write_text(names["path"].read_text().replace("x[0] = 1", edit))
    else:
        names["path"].unlink()
    linecache.clearcache()
    described = content.describe(names["k"])
    assert described == content.describe(names["k"], portable=False)
    assert described.digest != content.describe(edited["k"]).digest


def test_no_part_holds_a_path(define, tmp_path):
    parts = content.describe(define("G = '/a/b'\n" + USES_G)["k"]).parts
    assert "/" not in json.dumps(parts)


def test_freezing_leaves_the_standard_library_alone(define):
    kernel = define("""
        import logging, sys
        G = 1
        def f(): return logging.warning(sys.path, G)
        overload(f)(lambda: lambda: 1)
        k = cuda.jit(lambda x: x.fill(f()))
    """)["k"]
    frozen = content_captures.freeze(kernel.py_func)
    assert {each.label for each in frozen} == {"f", "G", "logging", "logging.warning", "sys"}


def test_restoring_leaves_the_names_as_it_found_them(define):
    names = define("G = 1\nk = cuda.jit(lambda x: x.fill(max(G, min(1, 2))))")
    frozen = content_captures.freeze(names["k"].py_func)
    names["max"] = names.pop("G")
    before = dict(names)
    with content_captures.restored(frozen):
        assert names["G"] == 1 and "max" not in names
    assert names == before


def test_restoring_loses_nothing_that_is_written_meanwhile(define):
    names = define("""
        G, H, TABLES, BOOK, OLD = 1, 1, (np.zeros(2),), {"a": [1]}, np.zeros(1)
        k = cuda.jit(lambda x: x.fill(max(G, H, TABLES[0][0], BOOK, OLD[0])))
    """)
    frozen = content_captures.freeze(names["k"].py_func)
    names["H"] = names["OLD"][0] = 2
    with content_captures.restored(frozen):
        assert names["OLD"][0] == 0
        names.update(G=3, H=3, max=min)
        names["TABLES"][0][1] = names["BOOK"]["b"] = 3
    assert [names["G"], names["H"], names["TABLES"][0][1], names["BOOK"]["b"]] == [3] * 4
    assert names["max"] is min and names["OLD"][0] == 2


def test_a_helper_keeps_the_values_of_its_first_call(define):
    kernel = define("G = 1\nf = cuda.jit(lambda: G)\n" + CALLS_F)["k"]
    before = content.describe(kernel)
    kernel.py_func.__globals__["G"] = 2
    with pytest.raises(content.ChangedError):
        content.describe(kernel)
    assert content.describe(kernel, live=False) != before


def test_a_helper_keeps_the_values_that_it_has_inlined_and_a_kernel_takes_them_anew(define):
    names = define("""
        G = 1
        h = cuda.jit(lambda: G, inline="always"); content.declare(h, (), None)
        g = cuda.jit(lambda: h(), inline="always"); content.declare(g, (), None)
        f = cuda.jit(lambda: g())
        k, inlines = cuda.jit(lambda x: x.fill(f())), cuda.jit(lambda x: x.fill(g()))
    """)
    content.describe(names["k"])
    before = content.describe(names["inlines"])
    names["G"] = 2
    with pytest.raises(content.ChangedError):
        content.describe(names["k"])
    assert content.describe(names["inlines"]) != before


def test_an_intrinsic_counts_with_the_values_of_each_caller(define):
    text = """
        G = 0
        i = intrinsic(lambda _: G)
        h = cuda.jit(lambda: G + i()); content.declare(h, (), None, live=False)
        G = $
        z = cuda.jit(lambda: i())
        k = cuda.jit(lambda x: x.fill(h() + z()))
    """
    same, one, two = (
        content.describe(define(text.replace("$", value))["k"], live=False) for value in "012"
    )
    assert one.digest != two.digest and len(same.parts) < len(one.parts)


@pytest.mark.isolated
def test_an_extension_of_numbas_own_types_counts_where_it_could_be_used(define):
    names = define("@cuda.jit\ndef k(x): x[0] = x.answer()\n@cuda.jit\ndef other(x): x[0] = 1")

    def both():
        return [content.describe(names[name]).digest for name in ("k", "other")]

    plain = both()
    define("cuda.extending.overload_method(types.Array, 'answer')(lambda x: lambda x: 1)")
    method = both()
    define("import operator\noverload(operator.setitem)(lambda a, i, v: None)")
    assert plain[0] != method[0] != both()[0]
    assert plain[1] == method[1] != both()[1]


@pytest.mark.isolated
def test_a_first_match_keeps_no_object_for_each_of_numbas_classes(define):
    """Thousands of them could set off a full garbage collection."""
    from numba.cuda.descriptor import cuda_target

    kernel = define("G = math.sin, types.float32\n" + USES_G)["k"]
    cuda_target.target_context.refresh()
    gc.collect()
    gc.disable()
    content.describe(kernel, portable=False)
    assert len(gc.get_objects(0)) < 300


def test_every_registry_of_numbas_is_searched():
    from numba.cuda.descriptor import cuda_target

    cuda_target.target_context.refresh()
    searched = {*map(id, content_extensions._all_registries())}
    missed = [
        f"{name}.{key}"
        for name, module in list(sys.modules.items())
        for key, value in (vars(module).items() if name.startswith("numba.") else ())
        if type(value).__name__ in ("Registry", "RewriteRegistry") and id(value) not in searched
    ]
    assert missed == []


def test_a_name_does_not_make_a_module_numbas(define, monkeypatch, tmp_path):
    def digest(number):
        helpers = types.ModuleType("cuda.helpers")
        helpers.__file__ = str(tmp_path / "cuda" / "helpers.py")
        monkeypatch.setitem(sys.modules, "cuda.helpers", helpers)
        exec(f"from numba import cuda\n@cuda.jit\ndef f(): return {number}", vars(helpers))
        return content.describe(define("from cuda.helpers import f\n" + CALLS_F)["k"]).digest

    assert digest(1) != digest(2)


def test_different_types_are_spelled_differently(define):
    from numba.cuda.typing.typeof import typeof

    values = define("""
        read_only = np.zeros(2); read_only.flags.writeable = False
        def all():
            return [
                1, 1.0, True, 1j, None, np.int32(1), np.float16(1), np.datetime64(1, "s"),
                np.datetime64(1, "ms"), (1, 2), (1, 2.0), (1, 2, 3), ((1,), 2), read_only,
                np.zeros(2), np.zeros(4)[::2], np.zeros((2, 2)), np.zeros((2, 2)).T, np.zeros(()),
                np.zeros(2, "f4"), np.zeros(2, "S3"), np.zeros(2, "S4"), np.zeros(2, "i1,f8"),
                np.zeros(2, np.dtype("i1,f8", align=True)), np.zeros(2, [("a", "f4", (2, 3))]),
                np.zeros(2, [("a", "f4", (3, 2))]), enum.IntEnum("E", "A B").A,
                enum.IntEnum("E", "B A").A, enum.Enum("E", "A B").A,
                collections.namedtuple("T", "a b")(1, 2), collections.namedtuple("T", "b a")(1, 2),
                cuda.jit(lambda: 1), cuda.jit(lambda: 2),
            ]
    """)["all"]
    first, again = ([content.spell(typeof(value)) for value in values()] for _ in range(2))
    assert first == again
    assert len({*first}) == len(first)
    assert content.spell(typeof(np.zeros(2))) == "array(float64, 1d, C)"
