"""The reference of settings, the schema and `export` follow the one definition."""

import inspect
import runpy
from pathlib import Path

import cubinet
from cubinet._model import declaration

ROOT = Path(__file__).parents[2]


def test_the_committed_copies_are_current():
    copies = runpy.run_path(str(ROOT / "build-tools/settings_reference.py"))["copies"]()
    assert len(copies) == 3
    for path, text in copies.items():
        assert path.read_text(encoding="utf-8") == text, "Run build-tools/settings_reference.py."


def test_export_takes_the_keys_of_a_declaration():
    parameters = inspect.signature(cubinet.export).parameters.values()
    named = {each.name for each in parameters if each.kind is not each.VAR_KEYWORD}
    assert named == set(declaration.KEYS)
