"""Compile kernels from text, for tests. Unless the text has imports, the usual ones are added."""

import json
import os
import subprocess
import textwrap
from pathlib import Path
from unittest import mock

from cubinet._model import bundle
from cubinet._model import settings as _settings
from cubinet._packaging import embedding
from cubinet._pipeline import compilation

from . import native

IMPORTS = "import math; import cubinet; import numpy as np; from numba import cuda, njit, types\n"


def write_project(source, directory, architectures="sm_90", name="sample", settings=""):
    """A project whose one module is `name`. `settings` goes into that module's table."""
    directory = Path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    text = textwrap.dedent(source).removeprefix("\n")
    if "from numba import" not in text:
        text = IMPORTS + text
    (directory / "device_code.py").write_text(text, encoding="utf-8")
    (directory / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["cubinet"]\nbuild-backend = "cubinet.backend"\n\n'
        f'[project]\nname = "{name.partition(".")[0]}"\nversion = "1.0"\n\n'
        f"[tool.cubinet]\narchitectures = {json.dumps(architectures)}\n\n"
        f'[tool.cubinet.modules."{name}"]\nsources = ["device_code.py"]\n'
        f"{textwrap.dedent(settings)}\n",
        encoding="utf-8",
    )
    return directory


def compile_project(directory, **options):
    settings = _settings.load(Path(directory))
    (module,) = settings.modules.values()
    return compilation.compile_module(settings, module, **options)


def compile_source(source, directory, architectures="sm_90", name="sample", settings=""):
    """The pipeline's `Module`: manifest, code by SHA-256, and advice."""
    return compile_project(write_project(source, directory, architectures, name, settings))


def compile_bundle(source, directory, architectures="sm_90", name="sample", settings=""):
    module = compile_source(source, directory, architectures, name, settings)
    return bundle.pack(module.manifest, module.code)


def build_module(source, directory, architectures="sm_90", name="sample", settings="", flags=()):
    """Build an importable module without CMake, and return the folder to put on `sys.path`."""
    with mock.patch.dict(os.environ, native.KEPT_CACHE):
        module = compile_source(source, directory, architectures, name, settings)
    return link_module(module, directory, flags)


def link_module(module, directory, flags=()):
    """Link `module` with the launcher of the CMake build: the sanitized one if `flags` ask."""
    work, site = Path(directory, "work"), Path(directory, "site")
    package = site.joinpath(*module.manifest["module"].split("."))
    embedding.write(module, work, package)
    launcher = native.launcher(sanitize=any(flag.startswith("-fsanitize") for flag in flags))
    command = [
        "cc", "-shared", "-fPIC", "-pthread", "-fvisibility=hidden", "-Wall", "-Wextra", "-Werror",
        *flags, work / "embedded.c", f"@{work}/objects.rsp",
        "-Wl,--whole-archive", launcher, "-Wl,--no-whole-archive", "-ldl", "-lm",
    ]  # fmt: skip
    subprocess.run([*command, "-o", package / "_runtime" / "_native.abi3.so"], check=True)
    return site
