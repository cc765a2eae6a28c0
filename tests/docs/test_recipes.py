"""The publishing recipes agree with the tool."""

import re
import shlex
from pathlib import Path

from cubinet import _cli
from cubinet._packaging import sdist

RECIPES = Path(__file__).parents[2] / "examples/publishing"


def test_the_workflow_uses_commands_that_exist():
    commands = re.findall(r"(?m)^ *(?:run: )?cubinet (.*)", (RECIPES / "wheels.yml").read_text())
    assert [_cli._parse(shlex.split(text)).run.__module__ for text in commands] == [
        "cubinet._cli.run",
        "cubinet._cli.build",
    ]


def test_conda_and_spack_have_what_a_precompiled_sdist_requires():
    name, oldest = sdist._SCIKIT_BUILD.split(">=")
    assert f"- {name} >={oldest}\n" in (RECIPES / "conda/recipe.yaml").read_text()
    assert f'"py-{name}@{oldest}:"' in (RECIPES / "spack/package.py").read_text()
