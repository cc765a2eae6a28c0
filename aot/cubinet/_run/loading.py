"""Make a launchable kernel from compiled code, with no extension of its own."""

import ctypes
import functools
import itertools
from contextlib import suppress
from typing import Any, NamedTuple

import llvmlite.binding as llvm

import cubinet_runtime
from cubinet_runtime.kernel import Kernel

from .._model import bundle
from .._model.manifest import FORMAT, Variant
from .._model.program import Advice
from . import launcher

_numbers = itertools.count()
_linked: dict[str, tuple[str, Any]] = {}  # an object's SHA-256 -> its entry, and what holds it


class Packed(NamedTuple):
    """A compiled kernel, as the cache keeps it."""

    bundle: bytes
    objects: dict[str, tuple[str, bytes]]  # an entry -> the symbol and the object of its `cpu` code
    spec: bytes  # pickled, since only a program that asks for PTX needs it
    advice: list[Advice]


def kernel_of(packed: Packed, home: str) -> Kernel:
    """The kernel says that it is from the Python module `home`."""
    module = _opened(packed.bundle, home)
    (name,) = module.bundle.index["kernels"]
    entry = module.bundle.kernel(name)
    for signature in entry["signatures"]:
        for variant in signature["variants"] if packed.objects else ():
            variant["entry"] = _link(variant, *packed.objects[variant["entry"]])
    return Kernel(module, entry)


def host_api() -> Any:
    """The `cuda` of a module that has no kernels, and works on the CPU."""
    empty: Any = {"format": FORMAT, "module": "numba", "kernels": {}, "functions": {}}
    return _opened(bundle.pack(empty | {"architectures": ["cpu"]}, {}), "numba").find("cuda")


def _opened(packed: bytes, name: str) -> cubinet_runtime.Module:
    module = cubinet_runtime.Module({"__name__": name}, cubinet_runtime.Bundle(packed))
    module.cpu_fallback = "cpu" in module.bundle.index["architectures"]  # and so with no warning
    return module


def _link(variant: Variant, symbol: str, code: bytes) -> str:
    """Load a variant's `cpu` code. Returns a new entry, since closures share a kernel's name."""
    digest = variant["images"][0]["sha256"]
    if digest not in _linked:
        entry = f"{variant['entry']}.{next(_numbers)}"
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        linked = builder.export_symbol(symbol).link(_linker(), entry)
        add = launcher.load().cubinet_cpu_add
        add.restype = ctypes.c_bool
        if not add(entry.encode(), ctypes.c_void_p(linked[symbol])):
            raise MemoryError
        _linked[digest] = entry, linked
    return _linked[digest][0]


@functools.cache
def _linker() -> Any:
    with suppress(OSError):  # LLVM leaves some arithmetic, as on 128 bits, to this library
        ctypes.CDLL("libgcc_s.so.1", ctypes.RTLD_GLOBAL)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=True)
