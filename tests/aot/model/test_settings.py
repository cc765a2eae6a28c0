import pytest

import cubinet
from cubinet._model import architectures as _architectures
from cubinet._model import settings
from cubinet._model.export import declaration_of
from cubinet._support.errors import BuildError

PROJECT = """\
[tool.cubinet]
architectures = ["sm_80"]

[tool.cubinet.modules."mylib._kernels"]
sources = ["kernels/blas.py"]
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.delenv("CUBINET_ARCHITECTURES", raising=False)
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels/blas.py").touch()

    def load(text=PROJECT, architectures=None):
        (tmp_path / "pyproject.toml").write_bytes(text.encode())
        return settings.load(tmp_path, architectures)

    return load


def names(architectures):
    return " ".join(map(str, architectures))


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("sm_90a, SM_100F;compute_90 lto_90 CPU", "sm_90a sm_100f compute_90 lto_90 cpu"),
        ("8.0;9.0+PTX", "sm_80 sm_90 compute_90"),
        ("8.0 9.0a + ptx", "sm_80 sm_90a compute_90a"),
        ("80-real;90", "sm_80 sm_90 compute_90"),
        ("75-VIRTUAL", "compute_75"),
        (["sm_120", 8.6, "sm70", "sm_120"], "sm_70 sm_86 sm_120"),
    ],
)
def test_spellings_of_architectures(given, meant):
    assert names(_architectures.parse(given)) == meant


@pytest.mark.parametrize(
    ("given", "problem"),
    [("native", "not an architecture"), ("sm_80a", "starts at sm_90"), (" ; ", "empty")],
)
def test_bad_architectures(given, problem):
    with pytest.raises(BuildError, match=problem):
        _architectures.parse(given)


@pytest.mark.parametrize(
    ("wanted", "advice"),
    [
        ("sm_70", r"CUDA 12.9 can: build with cubinet\[cu12\]"),
        ("compute_110", r"CUDA 13.0 can: build with cubinet\[cu13\]"),
        ("sm_99", "No toolkit .* has sm_80, sm_90"),
    ],
)
def test_a_missing_architecture_names_the_toolkit_that_has_it(wanted, advice):
    with pytest.raises(BuildError, match=f"CUDA 1.0 cannot compile for {wanted}.*{advice}"):
        _architectures.check(_architectures.parse(wanted), {80, 90}, "1.0")


def test_the_default_holds_what_the_toolkit_knows_and_ptx():
    known = {50, 75, 80, 87, 90, 120}
    assert names(_architectures.default(known)) == "sm_75 sm_80 sm_90 sm_120 compute_90"


def test_flag_overrides_variable_overrides_file(load, monkeypatch):
    assert names(load().architectures) == "sm_80"
    monkeypatch.setenv("CUBINET_ARCHITECTURES", "8.6")
    assert names(load().architectures) == "sm_86"
    assert names(load(architectures="sm_90").architectures) == "sm_90"


@pytest.mark.parametrize(
    "text",
    [
        PROJECT.replace("\n", "\r\n"),
        "\ufeff" + PROJECT,
        PROJECT.replace('"kernels/blas.py"', r"'.\kernels\blas.py'"),
        PROJECT.replace('["kernels/blas.py"]', '"kernels/*.py"'),
        PROJECT.replace('["sm_80"]', '"SM_80"'),
    ],
)
def test_files_as_people_save_them(load, text):
    assert load(text) == load()


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (PROJECT.replace("architectures", "Architecture"), "Did you mean 'architectures'"),
        (PROJECT.replace("sources", "source"), "unknown key 'source'. Did you mean 'sources'"),
        (PROJECT + 'kernels.k = {signature = "()"}', "kernel 'k'.*Did you mean 'signatures'"),
        (PROJECT + 'kernels.k = {from = "a.b"}', "package.module:name"),
        (PROJECT + "kernels.k = {args = [1]}", "go with a factory"),
        (PROJECT + "kernels.k = {block = [64, 32]}", "at most 1024 threads"),
        (PROJECT + 'optimize = "no"', "must be true or false"),
        (PROJECT.replace('"mylib._kernels"', "mylib._kernels"), "put the whole name in quotes"),
        (PROJECT.replace("mylib", "my-lib"), "not a name that Python can import"),
        (PROJECT.replace("blas", "lapack"), "no such file"),
        (PROJECT.replace("/blas.py", ""), "is a folder"),
        (PROJECT + "[", "not valid TOML"),
        ("[project]", "names no module"),
    ],
)
def test_mistakes_in_settings(load, text, problem):
    with pytest.raises(BuildError, match=problem):
        load(text)


class Dispatcher:
    def forall(self): ...


def test_export_returns_the_dispatcher_and_stacks():
    dispatcher = Dispatcher()
    assert (
        cubinet.export("(f8,)", shapes={"a": "m, 3"}, over="m", block=64)(dispatcher) is dispatcher
    )
    cubinet.export(["(f4,)"], cpu=False)(dispatcher)
    declared = declaration_of(dispatcher)
    assert declared.signatures == ("(f4,)", "(f8,)")
    assert (declared.shapes, declared.over) == ({"a": ["m", 3]}, ("m",))
    assert (declared.block, declared.cpu) == ((64, 1, 1), False)


def test_export_refuses_misuse():
    with pytest.raises(TypeError, match=r"above @cuda\.jit"):
        cubinet.export("(f4,)")(lambda x: None)
    with pytest.raises(ValueError, match="Did you mean 'shapes'"):
        cubinet.export("(f4,)", shape={})
    with pytest.raises(ValueError, match="up to three names"):
        cubinet.export("(f4,)", over="a b c d")
