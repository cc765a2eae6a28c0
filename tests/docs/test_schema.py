"""The JSON schema of `[tool.cubinet]` agrees with the parser. It needs fastjsonschema."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from cubinet._model import settings
from cubinet._packaging import template
from cubinet._support.errors import BuildError

fastjsonschema = pytest.importorskip("fastjsonschema")

ROOT = Path(__file__).parents[2]
MODULE, KERNEL = "[tool.cubinet.modules.m]\n", "[tool.cubinet.modules.m.kernels.k]\n"


@pytest.fixture(scope="module")
def validate():
    schema = json.loads((ROOT / "docs/reference/cubinet.schema.json").read_text())
    check = fastjsonschema.compile(schema)
    return lambda text: check(tomllib.loads(text)["tool"]["cubinet"])


def test_it_accepts_the_projects_of_the_repository_and_of_the_manual(validate):
    projects = [ROOT / "kernels/pyproject.toml", *(ROOT / "tests").rglob("pyproject.toml")]
    texts = [path.read_text() for path in projects]
    texts.append(template.files("mylib", "cubinet")["pyproject.toml"].decode())
    for page in (ROOT / "docs").rglob("*.md"):
        texts += re.findall(r"^```toml.*?\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    texts = [text for text in texts if "[tool.cubinet" in text]
    assert len(texts) > 20
    for text in texts:
        validate(text)


@pytest.mark.parametrize(
    "text",
    [
        '[tool.cubinet]\narchitectures = "sm_80 cpu"',
        '[tool.cubinet]\narchitectures = [8.0, 90, "cpu"]',
        MODULE + 'captures = "c"\nstub = ["torch"]\nsetup = "a.b:c"\ntuning = "t.json"',
        MODULE + "recorded_values.k = { N = 3 }\noptimize = false\nreplace_jit = true",
        KERNEL + 'from = "a:b"\nargs = [1, { from = "numpy:float32" }]\nkwargs = { x = true }',
        KERNEL + 'signatures = "(T,)"\ntypes = { T = "f4", "A B" = [["f2", "f4"]] }',
        KERNEL + 'shapes = { a = "*m n", b = ["n", 3], c = 4 }\nover = ["n", "m"]\nblock = [8, 8]',
        KERNEL + 'grid = "m"\noutputs = "y"\nzeroed = ["y"]\nblock = 32\ncpu = false',
        KERNEL + 'stack = 4096\nspecialize = { r = 1, "p.shape[1]" = [2, 3] }',
    ],
)
def test_both_accept(validate, tmp_path, text):
    settings.parse(tmp_path, tomllib.loads(text))
    validate(text)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('[tool.cubinet]\narchitecture = "sm_80"', "architecture"),
        (MODULE + 'source = "a.py"', "source"),
        (KERNEL + 'shape = { x = "n" }', "shape"),
        (KERNEL + 'origin = "a:b"', "origin"),  # the name of a field, and not of its key
        (KERNEL + 'batched = ["x"]', "batched"),
        (MODULE + 'replace_jit = "yes"', "replace_jit"),
        (MODULE + 'setup = "a.b"', "setup"),
        (MODULE + "stub = [1]", "stub"),
        (KERNEL + "stack = 0", "stack"),
        (KERNEL + 'specialize = { r = ["1"] }', "specialize"),
    ],
)
def test_both_refuse_and_name_the_key(validate, tmp_path, text, key):
    with pytest.raises(BuildError, match=f"'{key}'"):
        settings.parse(tmp_path, tomllib.loads(text))
    with pytest.raises(fastjsonschema.JsonSchemaValueException, match=key):
        validate(text)
