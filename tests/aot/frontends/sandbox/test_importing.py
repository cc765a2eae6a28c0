"""A library's module is imported as it is, and nothing that the build makes up shapes a kernel."""

import re
import textwrap

import pytest

from cubinet._support.errors import BuildError
from support.compiling import compile_source
from support.discovering import write_files

KERNEL = """
@cuda.jit("(f4[::1],)")
def fill(x):
    x[0] = N
"""


@pytest.fixture
def adopt(discover, tmp_path):
    """`mylib.gpu` is `code`, from line 2 on, and then a kernel that captures `N`."""

    def run(code="N = 1", *, init="", kernel=KERNEL, entry="", settings="", top="", **files):
        entry = entry or 'from = "mylib.gpu:fill"'
        module = "import numpy as np; from numba import cuda\n" + textwrap.dedent(code).strip()
        pyproject = (
            f'[tool.cubinet]\n{top}\n[tool.cubinet.modules."mylib._kernels"]\n'
            f"{settings or 'stub = ' + str(['torch'])}\nkernels.fill = {{ {entry} }}"
        )
        sources = {"__init__": init, "gpu": module + textwrap.dedent(kernel), **files}
        write_files(tmp_path, {f"src/mylib/{name}.py": text for name, text in sources.items()})
        return discover(write_files(tmp_path, {"pyproject.toml": pyproject}))

    return run


def built(outcome, value="1", warning=None):
    assert "error" not in outcome, outcome["error"]
    assert list(outcome["kernels"]["fill"]["captured"].values()) == [value]
    assert len(outcome["warnings"]) == bool(warning), outcome["warnings"]
    assert not warning or re.search(warning, outcome["warnings"][0])


def refused(outcome, message):
    assert re.search(message, outcome.get("error", "")), outcome


HARMLESS = {
    "availability": "assert cuda.is_available()",
    "annotations": """
        import torch, typing
        def f(a: torch.Tensor, b: typing.Optional[torch.Tensor], c: torch.Tensor | None): ...
        Either = typing.Union[torch.Tensor, np.ndarray]
        """,
    "subclasses": """
        import abc, dataclasses, torch.nn as nn
        from torch.autograd import Function
        class Op(Function): ...
        class Layer(nn.Module, abc.ABC, flavour=1):
            def __init__(self):
                super().__init__(3)
                self.register_buffer("weight", None)
        @dataclasses.dataclass
        class Options(nn.Module):
            size: int
            name: str
        apply, layer = Op.apply, Layer()
        """,
    "decorators, contexts and tables": """
        import torch
        @torch.no_grad()
        def f(): ...
        with torch.device("cuda"):
            SIZES = {torch.float32: 4, torch.float64: 8}
        """,
    "the host's choice": 'import torch\nDEVICE = "cuda" if torch.cuda.is_available() else "cpu"',
    "guards": """
        import torch
        if not torch.cuda.is_available() or torch.__version__ < "2": raise RuntimeError
        if cuda.get_current_device().compute_capability < (7, 0): raise RuntimeError
        """,
    "a guard that the first guess fails": "import torch\nif torch.version.hip: raise RuntimeError",
    "the GPU's name": 'BLOCK = 8 if b"V100" in cuda.gpus[0].name else 16',
    "a device array for the host": "TABLE = cuda.to_device(np.ones(3))",
    "the extension": "from . import _kernels\nfrom ._kernels import other",
    "a ufunc": """
        from numba import vectorize
        @vectorize(["f4(f4)"], target="cuda")
        def twice(x): return 2 * x
        """,
}


@pytest.mark.parametrize("code", HARMLESS.values(), ids=HARMLESS)
def test_what_leaves_the_kernel_alone_is_accepted(adopt, code):
    built(adopt(textwrap.dedent(code) + "\nN = 1"))


REACHES_THE_KERNEL = {
    "N = torch.finfo(torch.float32).eps": "captures 'N', which comes from torch.finfo.*is a stub",
    "N = (1, np.sqrt(2 * torch.pi))": "captures 'N'",
    "N = cuda.get_current_device().WARP_SIZE": "captures 'N'.*WARP_SIZE, but a build has no GPU",
    "N = int(torch.size)": "gpu.py:3: fill depends on the number torch.size.*captured 'N'",
    "N = min(8, float(torch.size))": "depends on the number",
    "N = np.float32(torch.pi)": "depends on the number torch.pi",
    "N = np.array([torch.pi, 1.0], np.float32)": "depends on",
    "N = len(cuda.gpus)": r"depends on len\(cuda.gpus\)",
    "N = 8 if torch.cuda.is_available() else 4": r"depends on torch.cuda.is_available\(\)",
    "N = 8 if torch.a or torch.b else 4": "depends on torch.b",
    "a, b = bool(torch.a), bool(torch.b); N = 8 if a or b else 4": "depends on torch.b",
    "N = 32 if torch.version.hip is None else 64": "depends on .torch.version.hip is None",
    "hip = torch.version.hip; N = 32 if hip is None else 64": "hip is None",
    "N = 8 if hasattr(torch, 'compile') else 4": "depends on hasattr",
    "N = 8 if 'V100' in str(cuda.gpus[0]._device.name).upper() else 4": "'V100' in",
    "N = cuda.get_current_device().compute_capability[0]": "depends on the compute capability",
    "N = int(torch.size); assert N == 64": "may depend on the number torch.size",
}


@pytest.mark.parametrize(("code", "message"), REACHES_THE_KERNEL.items(), ids=REACHES_THE_KERNEL)
def test_a_made_up_value_fails_the_build(adopt, code, message):
    refused(adopt(f"import torch\n{code}"), message)


UNSEEN_TESTS = {
    "config.HIP is None": r"\(torch.version.hip is None",
    "None is not [config.HIP][0]": "hip is None",
    "(lambda value: value is None)(config.HIP)": "hip is None",
    "config.Options().hip is False": "hip is False",
    "operator.is_(config.HIP, None)": "hip is None",
    "config.HIP is config.torch.other": "hip is torch.other",
    "type(config.HIP) is str": r"type\(torch.version.hip\) is str",
    "isinstance(config.HIP, str)": r"isinstance\(torch.version.hip, str",
    "callable(config.HIP)": "callable",
    "'xpu' in dir(config.torch)": r"'xpu' in dir\(torch",
    "{'6.1': True}.get(config.HIP)": "which of .'6.1'. is torch.version.hip",
    "config.HIP in {None, ''}": "which of",
    "None is config.HIP is None": "torch.version.hip is None",
    "0 < 1 is not None is config.HIP": "torch.version.hip is None",
    "'%r' % (config.HIP,) == '1.1.1'": "the text of torch.version.hip",
    "f'<{config.HIP!r}>' < '<2'": "the text of torch.version.hip",
    "config.is_class(config.HIP)": r"isclass\(torch.version.hip",
    "config.kind_of(config.HIP) is str": r"type\(torch.version.hip\) is str",
    "eval(' config.HIP is None')": "torch.version.hip is None",
    "exec('absent = config.HIP is None') or absent": "torch.version.hip is None",
    "config.matches()": "what torch.version.hip matches",
}
CONFIG = """
    import torch
    from inspect import isclass as is_class
    HIP = torch.version.hip
    kind_of = type
    class Options:
        hip = HIP
    def matches():
        match HIP:
            case None: return True
    """


@pytest.mark.parametrize(("test", "question"), UNSEEN_TESTS.items(), ids=UNSEEN_TESTS)
def test_a_test_that_asks_the_stub_nothing_is_a_guess_too(adopt, test, question):
    code = f"import operator; from . import config\nN = 32 if {test} else 64"
    refused(adopt(code, config=CONFIG), f"fill depends on .*{question}")


def test_such_tests_do_no_harm_away_from_the_kernel(adopt):
    code = """
        from numba import njit
        from . import config
        HOST = 32 if config.HIP is None else 64
        Made = type("Made", (), {"held": 1 < 2 in (2, 3) != 5, "sum": eval("a + 1", {"a": 1})})
        assert (Made.__module__, Made.held, Made.sum) == (__name__, True, 2)
        exec("@njit\\ndef plus(a: int): return a + 1 if a is not None else 0")
        assert plus(1) == 2
        @njit("i8(none, UniTuple(i8, 2), i8)")
        def choose(absent, pair, at): return pair[at] if absent is None else 0
        N = 2 if config.torch is None else choose(None, (0, 1), 1)
        """
    kernel = KERNEL.replace("x[0] = N", "x[x.size - 1] = N if x is not None else 0")
    built(adopt(code, kernel=kernel, config=CONFIG))


STEERED = {
    "its body": """
        if torch.fast:
            def body(x): x[0] = 1
        else:
            def body(x): x[0] = 2
        fill = cuda.jit("(f4[::1],)")(body)
        """,
    "an option": '@cuda.jit("(f4[::1],)", fastmath=bool(torch.fast))\ndef fill(x): x[0] = 1',
    "its signature": '@cuda.jit("(f4,)" if torch.fast else "(f8,)")\ndef fill(x): pass',
    "an overload": """
        from numba.cuda.extending import overload
        N = 1 if torch.fast else 2
        def get(): ...
        overload(get)(lambda: lambda: N)
        @cuda.jit("(f4[::1],)")
        def fill(x): x[0] = get()
        """,
}


@pytest.mark.parametrize("code", STEERED.values(), ids=STEERED)
def test_a_stub_cannot_choose_between_kernels(adopt, code):
    refused(adopt("import torch\n", kernel="\n" + textwrap.dedent(code)), "depends on torch.fast")


def test_a_stub_cannot_be_an_option_or_a_callee(adopt):
    kernel = '\n@cuda.jit("(f4,)", fastmath=torch.fast)\ndef fill(x): pass'
    refused(adopt("import torch", kernel=kernel), "an option of fill comes from torch.fast")
    kernel = KERNEL.replace("N", "torch.exp(1)")
    refused(adopt("import torch", kernel=kernel), "captures 'torch'")


def test_a_kernel_may_exist_only_where_there_is_a_gpu(adopt):
    guard = "\nif cuda.is_available() and torch.cuda.is_available():"
    built(adopt("import torch; N = 1", kernel=guard + textwrap.indent(KERNEL, "    ")))


@pytest.mark.parametrize(
    ("code", "warning"),
    [
        ("MAJOR = int(torch.__version__.split('.')[0]); N = 1", "made up the number"),
        (
            "BLOCK = {'A100': 2}.get(cuda.gpus[0].name, 1); N = 1",
            "made up a look-up of device.name",
        ),
        ("M = 2 if isinstance(torch.size, int) else 1; N = 1", "made up the type of torch.size"),
        ("try: N = cuda.driver.driver.get_device_count()\nexcept Exception: N = 1", "the driver"),
    ],
)
def test_a_guess_that_cannot_be_checked_in_full_is_reported(adopt, code, warning):
    built(adopt(f"import torch\n{code}"), warning=f"gpu.py:3: .*{warning}")


def test_a_missing_import_does_not_choose_the_answer(adopt):
    code = "import torch\nN = 1\nif torch.cuda.is_available():\n    import absent\n    N = 2"
    refused(adopt(code), "No module named 'absent'")
    built(adopt(code.replace("if", "if not")), warning="could not be compared.*'absent'")


def test_the_extension_has_a_gpu_too(adopt):
    built(adopt("from . import _kernels\nN = 1 if _kernels.cuda.is_available() else 2"))


def test_a_kernel_that_a_guess_hides_is_reported(adopt):
    other = "if not torch.version.hip:" + textwrap.indent(KERNEL.replace("fill", "other"), "    ")
    settings = 'stub = ["torch"]\nsources = ["src/mylib/gpu.py"]'
    outcome = adopt(f"import torch; N = 1\n{other}", settings=settings)
    built(outcome, warning="gpu.py:3: other is left out")


def test_a_stub_cannot_steer_numba_while_it_compiles(tmp_path):
    source = """
        import torch
        from numba.cuda.extending import overload
        if torch.version.hip: raise RuntimeError("so that the build has to guess again")
        def get(): ...
        @overload(get)
        def choose():
            return (lambda: 1) if torch.fast else (lambda: 2)
        @cuda.jit("(f4[::1],)")
        def fill(x): x[0] = get()
        """
    with pytest.raises(BuildError, match=r"would depend on torch\.fast"):
        compile_source(source, tmp_path, settings='stub = ["torch"]')


def test_an_array_that_a_stub_might_have_filled_is_reported(adopt):
    outcome = adopt("import torch\nN = np.zeros(2)\ntorch.fill(N)")
    built(outcome, "float64 array of shape (2,)", "gpu.py:4: fill captures 'N'")


def test_one_architecture_has_a_known_capability(adopt):
    code = "N = cuda.get_current_device().compute_capability"
    built(adopt(code, top='architectures = "sm_86"'), "(8, 6)")


def test_setup_can_answer_for_a_stub(adopt):
    answers = "import torch\ndef answer(): torch.cuda.is_available = lambda: False"
    code = "import torch\nN = 8 if torch.cuda.is_available() else 4"
    settings = 'stub = ["torch"]\nsetup = "mylib.answers:answer"'
    built(adopt(code, settings=settings, answers=answers), "4")


def test_the_compiler_cannot_be_stubbed(adopt):
    refused(adopt(settings='stub = ["numpy"]'), "cannot name 'numpy'")
    refused(adopt(settings='stub = ["mylib"]'), "the build needs 'mylib.gpu'")


def test_what_the_kernels_own_module_lacks_is_an_error(adopt):
    refused(adopt("import absent", init="from . import gpu"), "gpu.py:2: .*'absent'.*'stub'")


CONFIGURED = {"code": "from .config import N", "config": "N = 1"}


def test_a_parent_still_sets_values_after_a_missing_import(adopt):
    init = "from . import config, heavy"
    heavy = "import absent.deep\nfrom . import config\nconfig.N = 7"
    built(adopt(init=init, heavy=heavy, **CONFIGURED), "7", "heavy.py:1: absent is missing")


def test_a_parents_optional_import_stays_missing(adopt):
    init = """
        import importlib.util
        from . import config
        assert importlib.util.find_spec("absent") is None
        try:
            import absent
        except ImportError:
            config.N = 5
        """
    built(adopt(init=init, **CONFIGURED), "5")


def test_a_parents_failing_statement_is_skipped_and_reported(adopt):
    init = """
        from __future__ import annotations
        from importlib.metadata import version
        __version__ = version("mylib")
        from . import config
        config.N: Undefined = 3
        """
    built(adopt(init=init, **CONFIGURED), "3", "__init__.py:3: .*skipped.*PackageNotFoundError")


def test_what_a_skipped_statement_would_set_cannot_be_captured(adopt):
    init = "from . import config\nconfig.N = int(open('absent.txt').read())"
    refused(adopt(init=init, **CONFIGURED), "captures 'N'.*__init__.py:2 failed .FileNotFound")


def test_a_stale_extension_is_never_imported(adopt):
    built(adopt(init="from ._kernels import cuda, fill", _kernels="import os; os._exit(1)"))


def test_an_editable_install_of_another_checkout_is_passed_over(adopt, tmp_path):
    write_files(tmp_path, {"other/gpu.py": "raise RuntimeError('the other checkout')"})
    init = f"""
        import sys, importlib.util
        class Editable:
            def find_spec(name, *_):
                if name == "mylib.gpu":
                    return importlib.util.spec_from_file_location(name, "{tmp_path}/other/gpu.py")
        sys.meta_path.insert(1, Editable)
        """
    built(adopt(init=init))


@pytest.mark.parametrize(
    "swap",
    [
        "from ._kernels import cuda, fill",
        "try:\n    from ._kernels import cuda, fill\nexcept ImportError:\n    pass",
    ],
)
def test_a_module_may_swap_its_own_kernels(adopt, swap):
    kernel = KERNEL.replace('("(f4[::1],)")', "").replace("x[0]", "x[cuda.grid(1)]")
    entry = 'from = "mylib.gpu:fill", signatures = "(f4[::1],)"'
    built(adopt(kernel=kernel + swap, entry=entry))


def test_a_factory_takes_tuples_and_objects(adopt):
    kernel = """
        def make(N, kind, *, signature):
            assert kind == np.dtype("f4") and isinstance(kind, np.dtype)
            @cuda.jit(signature, cache=True)
            def kernel(x): x[0] = N[0]
            return kernel
        """
    entry = (
        'from = "mylib.gpu:make", args = [[2, 3], { from = "numpy:dtype", args = ["f4"] }], '
        'kwargs = { signature = "(f4[::1],)" }'
    )
    built(adopt(kernel=kernel, entry=entry), "(2, 3)")
    refused(adopt(kernel=kernel, entry='from = "mylib.gpu:make"'), "give its 'args'")


def test_each_call_of_a_factory_keeps_the_globals_that_it_set(adopt):
    kernel = """
        def make(size):
            global N
            N = size
            @cuda.jit
            def kernel(x): x[0] = N
            return kernel
        @cuda.jit
        def plain(x): x[0] = N
        """
    entry = 'from = "mylib.gpu:make", args = [{}], signatures = "(f4[:],)"'.format
    earlier = f"kernels.a = {{ {entry(2)} }}\nkernels.b = {{ {entry(3)} }}"
    earlier += '\nkernels.c = { from = "mylib.gpu:plain", signatures = "(f4[:],)" }'
    outcome = adopt(kernel=kernel, entry=entry(4), settings=earlier)
    captured = {name: found["captured"]["N"] for name, found in outcome["kernels"].items()}
    assert captured == {"a": "2", "b": "3", "c": "1", "fill": "4"}


def test_a_module_with_only_a_factory_may_swap_cuda(adopt):
    kernel = """
        def make():
            @cuda.jit("(f4[:],)")
            def kernel(x): x[cuda.grid(1)] = N
            return kernel
        from ._kernels import cuda
        """
    built(adopt(kernel=kernel, entry='from = "mylib.gpu:make", args = []'))


def test_a_kernel_inside_the_librarys_own_wrapper(adopt):
    kernel = """
        class Lazy:
            def __init__(self, function): self.function = function
        @Lazy
        def fill(x): x[0] = N
        """
    refused(adopt(kernel=kernel), 'write from = "mylib.gpu:fill.function"')
    built(adopt(kernel=kernel, entry='from = "mylib.gpu:fill.function", signatures = "(f4[:],)"'))


def test_one_name_with_two_values_is_listed_twice(adopt):
    helper = "from numba import cuda\nN = 2\n@cuda.jit(device=True)\ndef get(): return N"
    outcome = adopt(
        "from .helper import get; N = 1", kernel=KERNEL.replace("N", "N + get()"), helper=helper
    )
    assert outcome["kernels"]["fill"]["captured"] == {"N": "1", "get: N": "2"}
