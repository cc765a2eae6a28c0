"""Make a launchable kernel from a compiled module, with no extension of its own."""

import ctypes
import functools
import itertools
from contextlib import suppress
from typing import Any

import llvmlite.binding as llvm

import cubinet_runtime
from cubinet_runtime.kernel import Kernel

from .._model import bundle
from .._model.manifest import FORMAT, Variant
from .._pipeline.compilation import Module
from .._targets.cpu.table import descriptor_symbol
from . import launcher

_numbers = itertools.count()
_linked: dict[str, tuple[str, Any]] = {}  # an object's SHA-256 -> its entry, and what holds it


def kernel_of(module: Module, home: str) -> Kernel:
    """The module's one kernel, which says that it is from the Python module `home`."""
    opened = _opened(bundle.pack(module.manifest, module.code), home)
    (name,) = module.manifest["kernels"]
    entry = opened.bundle.kernel(name)
    for signature in entry["signatures"]:
        for variant in signature["variants"]:
            _link(variant, module.code)
    return Kernel(opened, entry)


def host_api() -> Any:
    """The `cuda` of a module that has no kernels, and works on the CPU."""
    empty: Any = {"format": FORMAT, "module": "numba", "kernels": {}, "functions": {}}
    return _opened(bundle.pack(empty | {"architectures": ["cpu"]}, {}), "numba").find("cuda")


def _opened(packed: bytes, name: str) -> cubinet_runtime.Module:
    module = cubinet_runtime.Module({"__name__": name}, cubinet_runtime.Bundle(packed))
    module.cpu_fallback = "cpu" in module.bundle.index["architectures"]  # and so with no warning
    return module


def _link(variant: Variant, code: dict[str, bytes]) -> None:
    """Load a variant's `cpu` code. It gets a new entry, since closures share a kernel's name."""
    for image in variant["images"]:
        if image["architecture"] != "cpu":
            continue
        if image["sha256"] not in _linked:
            entry, symbol = (
                f"{variant['entry']}.{next(_numbers)}",
                descriptor_symbol(variant["entry"]),
            )
            builder = llvm.JITLibraryBuilder().add_object_img(code[image["sha256"]])
            linked = builder.add_current_process().export_symbol(symbol).link(_linker(), entry)
            add = launcher.load().cubinet_cpu_add
            add.restype = ctypes.c_bool
            if not add(entry.encode(), ctypes.c_void_p(linked[symbol])):
                raise MemoryError
            _linked[image["sha256"]] = entry, linked
        variant["entry"] = _linked[image["sha256"]][0]


@functools.cache
def _linker() -> Any:
    with suppress(OSError):  # LLVM leaves some arithmetic, as on 128 bits, to this library
        ctypes.CDLL("libgcc_s.so.1", ctypes.RTLD_GLOBAL)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=True)
