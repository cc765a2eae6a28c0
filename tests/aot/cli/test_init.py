"""`cubinet init`."""

import json
import sys
import tomllib
from types import SimpleNamespace

import pytest

from cubinet import _cli
from cubinet._model import settings
from cubinet._packaging import adoption, archives, template
from support import projects
from support.projects import SAMPLE

own_requirement = adoption.own_requirement
US = "cubinet[cu12] @ git+file://localhost/c"
PLAIN = "from numba import cuda\n@cuda.jit\ndef a(x): pass\n"
HATCHLING = """\
# requires = ["this comment"]
[project]
name = "My.Lib"   # odd spacing
version = '1'

[tool.other]
requires = [ "not this" ]

[build-system]
requires = [  # tools
\t"hatchling"
]
build-backend = "hatchling.build"
# The end."""


@pytest.fixture
def init(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(adoption, "own_requirement", lambda: US)

    def run(files):
        archives.write_files({name: text.encode() for name, text in files.items()}, tmp_path)
        _cli.main(["init", str(tmp_path)])
        said, after = capsys.readouterr().out, contents(tmp_path)
        _cli.main(["init", str(tmp_path)])
        assert "nothing was changed" in capsys.readouterr().out and contents(tmp_path) == after
        return said, after

    return run


def contents(folder):
    paths = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {str(path.relative_to(folder)): path.read_bytes().decode() for path in paths}


@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_it_only_adds_lines(init, mark, end):
    files = {"pyproject.toml": mark + HATCHLING.replace("\n", end), "my_lib/__init__.py": PLAIN}
    said, after = init(files)
    expected = HATCHLING.replace('\t"hatchling"', f'\t"{US}",\n\t"hatchling"') + (
        '\n\n[tool.hatch.build.hooks.cubinet]\n\n[tool.cubinet.modules."my_lib_kernels"]\n'
        "replace_jit = true\n"
    )
    assert after == files | {"pyproject.toml": mark + expected.replace("\n", end)}
    assert "cubinet record --capture captures -- " in said


@pytest.mark.parametrize(
    ("text", "requires", "backend"),
    [
        ('[build-system]\nrequires = ["setuptools"]\n', [US, "setuptools"], None),
        ('build-system = { "requires" = [] }\n', [US], None),
        ('build-system.requires=["Cubinet>=0"]\n', ["Cubinet>=0"], None),
        ("[tool.black]\nx = nan\n", ["setuptools", US], "setuptools.build_meta:__legacy__"),
        (None, ["setuptools", US], "setuptools.build_meta:__legacy__"),
        ('[build-system]\nrequires = ["f"]\nbuild-backend = "f"\n', ["f"], "f"),
    ],
)
def test_the_backend_stays(init, text, requires, backend):
    _, after = init({"setup.py": ""} | ({} if text is None else {"pyproject.toml": text}))
    system = tomllib.loads(after["pyproject.toml"])["build-system"]
    assert (system["requires"], system.get("build-backend")) == (requires, backend)


def test_the_hook_goes_where_hatchling_reads_it(init):
    _, after = init({"pyproject.toml": HATCHLING, "hatch.toml": "[build]\n"})
    assert after["hatch.toml"] == "[build]\n\n[build.hooks.cubinet]\n"
    assert "tool.hatch" not in after["pyproject.toml"]


@pytest.mark.parametrize(
    ("kernels", "table"),
    [
        (SAMPLE["device/blas.py"], {"sources": ["gpu/é a.py"]}),
        (PLAIN.replace("jit", "jit('(f4[:],)')"), {"sources": ["gpu/é a.py"], "replace_jit": True}),
        (PLAIN.replace("jit", "jit('(f4,)', device=True)"), {"replace_jit": True}),
        ("from numba import jit\n@jit('(f4,)')\ndef a(x): pass", {"replace_jit": True}),
        (PLAIN.replace("jit", "jit('(f4[:],)')") * 2, {"replace_jit": True}),
        (PLAIN.replace("jit", "jit('(f4,)')") + PLAIN.replace(" a(", " b("), {"replace_jit": True}),
        ("def broken(", {"replace_jit": True}),
    ],
)
def test_it_finds_declared_kernels_and_a_free_name(init, kernels, table):
    others = dict.fromkeys(["tests/a.py", "env/a.py"], SAMPLE["device/blas.py"])
    empty = "env/pyvenv.cfg", "tests/__init__.py", "src/pkg/__init__.py", "src/pkg/_kernels.py"
    files = {"pyproject.toml": HATCHLING, "gpu/é a.py": kernels} | others | dict.fromkeys(empty, "")
    modules = tomllib.loads(init(files)[1]["pyproject.toml"])["tool"]["cubinet"]["modules"]
    assert modules == {"my_lib_kernels" if "replace_jit" in table else "pkg._aot_kernels": table}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('tool = { other = 1 }\n[build-system]\nrequires = ["setuptools"]\n', "Add this yourself"),
        (HATCHLING.replace("\n", "\r"), "must end in LF or CRLF"),
    ],
)
def test_a_file_that_cannot_be_added_to_is_left_alone(init, tmp_path, capsys, text, message):
    with pytest.raises(SystemExit):
        init({"pyproject.toml": text})
    assert message in capsys.readouterr().err
    assert contents(tmp_path) == {"pyproject.toml": text}


@pytest.mark.parametrize(
    ("package", "others", "module"),
    [
        ("src/acme/waves", {"pyproject.toml": HATCHLING}, "acme.waves._kernels"),
        ("my/lib", {"pyproject.toml": HATCHLING}, "my.lib._kernels"),
        ("code/waves", {"pyproject.toml": HATCHLING}, "my_lib_kernels"),
        ("lib/old", {"setup.py": "setup(package_dir={'': 'lib'})"}, "old._kernels"),
        ("old", {"setup.py": "", "old/all.py": "listdir(__path__); n + '.py'"}, "old_kernels"),
    ],
)
def test_the_module_goes_into_the_package_wherever_that_lies(init, package, others, module):
    _, after = init(others | {f"{package}/__init__.py": SAMPLE["device/blas.py"]})
    assert [*tomllib.loads(after["pyproject.toml"])["tool"]["cubinet"]["modules"]] == [module]


def test_the_first_step_installs_what_the_build_will_need(init):
    said, _ = init({"pyproject.toml": HATCHLING.replace('"hatchling"', '"hatchling", "absent>1"')})
    assert "\n  pip install 'absent>1'\n" in said


def test_loose_scripts_become_a_project(init, tmp_path):
    assert {*init({"simulate.py": PLAIN})[1]} == {"simulate.py", "pyproject.toml"}
    assert settings.read_pyproject(tmp_path)["build-system"]["build-backend"] == "cubinet.backend"


def test_an_empty_folder_gets_a_working_project(tmp_path):
    root = tmp_path / "Mon Projet-à"
    _cli.main(["init", str(root)])
    wheel = projects.build(root, "--arch", "cpu")
    assert wheel.name.startswith("mon_projet_a-0.1.0-")
    env = {"PYTHONPATH": str(projects.unpack(wheel, tmp_path / "site")), "CUBINET_DEVICE": "cpu"}
    done = projects.run(sys.executable, "-S", root / "example.py", env=env)
    assert done.stdout == "[12.0, 14.0, 16.0]\n"


def test_a_new_project_hides_no_other_package():
    wishes = "json", "class", "numba", "_3d", "计算"
    assert [*map(template.usable_name, wishes)] == [
        "my_json",
        "my_class",
        "my_numba",
        "mylib",
        "mylib",
    ]


@pytest.mark.parametrize(
    ("origin", "end"),
    [
        (None, "]"),
        ({"url": "file:///a%20b", "dir_info": {}}, "] @ file://localhost/a%20b"),
        (
            {"url": "file:///c", "vcs_info": {"vcs": "git", "commit_id": "1f"}},
            "] @ git+file://localhost/c@1f",
        ),
    ],
)
def test_the_requirement_leads_to_where_this_cubinet_came_from(monkeypatch, origin, end):
    installed = SimpleNamespace(read_text=lambda _: origin and json.dumps(origin), version="12.9")
    monkeypatch.setattr(adoption.metadata, "distribution", lambda _: installed)
    assert own_requirement() == "cubinet[cu12" + end
