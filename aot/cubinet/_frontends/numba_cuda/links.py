"""Collect the foreign code that a kernel links: the author's, and Numba's own C++ helpers."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numba import cuda
from numba.cuda.cudadrv.linkable_code import LinkableCode
from numba.cuda.cudadrv.mappings import FILE_EXTENSION_MAP
from numba.cuda.dispatcher import reshape_funcs
from numba.cuda.memory_management.nrt import NRT_LIBRARY

from ..._ir.module import Function, Module
from ..._ir.tokens import bare
from ..._model.program import LinkInput
from ..._support import cuda_paths
from ..._support.errors import BuildError

_NUMBA = Path(cuda.__file__).parent
_KINDS = ("cu", "ptx", "cubin", "fatbin", "o", "a", "ltoir")


@dataclass(frozen=True)
class Links:
    inputs: tuple[LinkInput, ...]
    include_dirs: tuple[str, ...]
    files: list[str]  # the author's, with the headers beside them


def gather(dispatcher: Any, library: Any, modules: Sequence[Module]) -> Links:
    listed = dispatcher.targetoptions.get("link") or ()
    if isinstance(listed, str | os.PathLike | LinkableCode):
        raise BuildError("link= of cuda.jit takes a list. Put the one item in brackets.")
    named = [*listed, *library._linking_files]
    functions = (each for module in modules for each in module.symbols.values())
    declared = {bare(f.name) for f in functions if isinstance(f, Function) and not f.blocks}
    if declared & set(reshape_funcs):
        named.append(_NUMBA / "reshape_funcs.cu")
    if any(name.startswith("NRT_") for name in declared) or any(
        getattr(item, "nrt", False) and cuda.config.CUDA_ENABLE_NRT for item in named
    ):
        named.append(NRT_LIBRARY)

    paths = [_locate(item, dispatcher) for item in named if not isinstance(item, LinkableCode)]
    inputs = {_from_memory(item) for item in named if isinstance(item, LinkableCode)}
    inputs |= set(map(_from_file, paths))
    own = sorted({path for path in paths if not path.is_relative_to(_NUMBA)})
    extra = getattr(cuda.config, "CUDA_NVRTC_EXTRA_SEARCH_PATHS", "") or ""
    include_dirs = [path.parent for path in own if path.suffix.lower() == ".cu"]
    include_dirs += [Path(folder).absolute() for folder in extra.split(":") if folder]
    files = [*own, *_headers(inputs, include_dirs)]
    return Links(
        tuple(sorted(inputs, key=lambda item: (item.name, item.data))),
        tuple(map(str, [*numba_include_dirs(), *include_dirs])) if inputs else (),
        list(map(str, files)),
    )


def numba_include_dirs() -> tuple[Path, Path]:
    return _NUMBA / "include" / str(cuda_paths.major_version()), _NUMBA / "memory_management"


def _locate(item: Any, dispatcher: Any) -> Path:
    """A relative path counts from the project, or else from the kernel's file."""
    if not isinstance(item, str | os.PathLike):
        raise BuildError(f"link= takes paths and LinkableCode objects, not {item!r}.")
    for folder in (Path.cwd(), Path(dispatcher.py_func.__code__.co_filename).parent):
        if (folder / item).is_file():
            return Path(os.path.abspath(folder / item))
    raise BuildError(f"link= names {os.fspath(item)!r}, and there is no such file.")


def _from_file(path: Path) -> LinkInput:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _KINDS:
        raise BuildError(f"link= names {path.name!r}, but takes only .{', .'.join(_KINDS)} files.")
    return LinkInput(path.name, kind, path.read_bytes(), path.is_relative_to(_NUMBA))


def _from_memory(code: Any) -> LinkInput:
    # Numba's generated bindings write the C++ that a kernel needs into streams of this class.
    builtin = code is NRT_LIBRARY or type(code._data).__module__.startswith("numba.cuda.")
    if not builtin and (code.setup_callback or code.teardown_callback):
        raise BuildError(
            f"{code.name} has a set-up or tear-down callback, which a wheel cannot run."
        )
    kind = next(kind for kind in _KINDS if FILE_EXTENSION_MAP.get(kind, kind) == code.kind)
    data = code.data.encode() if isinstance(code.data, str) else bytes(code.data)
    return LinkInput(os.path.basename(code.name), kind, data, builtin)


def _headers(inputs: set[LinkInput], folders: list[Path]) -> list[Path]:
    texts = [(item.data, folders) for item in inputs if item.kind == "cu" and not item.builtin]
    found: set[Path] = set()
    for text, search in texts:
        for name in re.findall(rb'#\s*include\s*["<]([^">]+)', text):
            for path in (Path(os.path.abspath(folder / os.fsdecode(name))) for folder in search):
                if path.is_file() and path not in found:
                    found.add(path)
                    texts.append((path.read_bytes(), [path.parent, *folders]))
    return sorted(found)
