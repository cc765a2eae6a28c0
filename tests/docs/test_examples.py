"""The manual's examples work.

A page is one project. A block fenced as `LANGUAGE file=PATH` is written there, and one fenced as
`sh run` or `python run` is run there, in the page's order. pip installs beside the project.
"""

import os
import re
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+) (?:file=(\S+)|run)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=name)
def test_examples(page, tmp_path):
    for framework in re.findall(r"^import (jax|torch)$", page.read_text(), re.MULTILINE):
        if page.stem.endswith(framework) and not find_spec(framework):
            pytest.skip(f"needs {framework}")
    project, site = tmp_path / "project", tmp_path / "site"
    project.mkdir()
    environment = os.environ | {
        "PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}",
        "PIP_TARGET": str(site),
        "PIP_UPGRADE": "1",
        "PYTHONPATH": os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")])),
    }
    for language, path, text in BLOCK.findall(page.read_text()):
        if path:
            (project / path).parent.mkdir(parents=True, exist_ok=True)
            (project / path).write_text(text)
            continue
        command = ["sh", "-ec"] if language == "sh" else [sys.executable, "-P", "-c"]
        done = subprocess.run(
            [*command, text], cwd=project, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{text}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_page_starts_with_its_title(page):
    assert page.read_text().startswith("# ")


def test_the_readme_rounds_the_figures_of_the_pages_that_it_links():
    rows = re.findall(r"^\| \[.*?\]\((\S*performance/\S*?md).*?\|(.*)", PAGES[0].read_text(), re.M)
    assert rows
    for page, cells in rows:
        numbers = re.findall(r"\d+\.?\d*", (ROOT / page).read_text().replace(",", ""))
        figures = re.findall(r"([\d.]+) (?:ms|µs|s|to|\u00d7)(?!\w)", cells.replace(",", ""))
        assert figures
        for figure in figures:
            slack = 0.501 * 10 ** -len(figure.partition(".")[2])
            assert any(abs(float(each) - float(figure)) < slack for each in numbers), figure
