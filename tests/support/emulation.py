"""Give the stand-in's launches their effect, by running the kernel's Python source.

Arguments are rebuilt from the bytes that the driver received, by Numba's rules. The manifest
supplies each entry's types, and nothing about which parameter holds what. Threads run one after
another, so a kernel whose threads wait for each other is for `cpu` and a GPU to run.
"""

import ast
import ctypes
import itertools
import math
from functools import cache
from types import SimpleNamespace

import numpy as np

DTYPE_CODES = {"bool": "b", "int": "i", "uint": "u", "float": "f", "bfloat": "u", "complex": "c"}


def dtype_of(kind):
    """The NumPy dtype of a manifest type; a bfloat16 stays as its bits."""
    if kind["kind"] == "record":
        fields = kind["fields"]
        return np.dtype(
            {
                "names": [field["name"] for field in fields],
                "formats": [(dtype_of(field["type"]), tuple(field["shape"])) for field in fields],
                "offsets": [field["offset"] for field in fields],
                "itemsize": kind["size"],
            }
        )
    if "unit" in kind:
        return np.dtype(f"{kind['kind']}64[{kind['unit']}]")
    return np.dtype(f"{DTYPE_CODES[kind['kind']]}{kind['size']}")


def view(address, dtype, shape, strides=None):
    first = np.frombuffer((ctypes.c_char * dtype.itemsize).from_address(address), dtype)
    return np.lib.stride_tricks.as_strided(first, shape, strides) if strides else first.reshape(())


def decode(kind, parts):
    """One argument, from the iterator over the launch's parameters."""

    def word():
        return int(np.frombuffer(next(parts), np.int64).item())

    match kind["kind"]:
        case "array":
            dtype = dtype_of(kind["item"])
            meminfo, parent, count, itemsize, address = (word() for _ in range(5))
            shape, strides = ([word() for _ in range(kind["ndim"])] for _ in range(2))
            assert (meminfo, parent, count, itemsize) == (0, 0, math.prod(shape), dtype.itemsize)
            if count == 0:
                return np.empty(shape, dtype)
            array = view(address, dtype, shape, strides)
            assert kind["layout"] == "A" or array.flags[kind["layout"]], (
                "the kernel ignores strides"
            )
            return array
        case "tuple":
            return tuple(decode(item, parts) for item in kind["items"])
        case "record":
            return view(word(), dtype_of(kind), ())
        case "pointer":
            address, dtype = word(), dtype_of(kind.get("item", {"kind": "uint", "size": 1}))
            return view(address, dtype, [16], [dtype.itemsize]) if address else None
        case "enum":
            return SimpleNamespace(value=decode(kind["item"], parts))
        case "optional":
            value = decode(kind["item"], parts)
            return value if next(parts) == b"\1" else None
        case "none":
            word()
            return None
        case "omitted":
            value = kind["value"]
            return float(value["float"]) if isinstance(value, dict) else value
    raw = next(parts) + next(parts) if kind["kind"] == "complex" else next(parts)
    (value,) = np.frombuffer(raw, dtype_of(kind))
    return value


def xoroshiro128p_next(states, index):
    """The generator of Blackman and Vigna, with the 2016 constants that Numba uses."""

    def rotated(value, by):
        return (value << by | value >> (64 - by)) % 2**64

    s0, s1 = int(states[index]["s0"]), int(states[index]["s1"])
    mixed = s0 ^ s1
    states[index] = (rotated(s0, 55) ^ mixed ^ (mixed << 14) % 2**64, rotated(mixed, 36))
    return (s0 + s1) % 2**64


class Thread:
    """`numba.cuda`, as one thread sees it."""

    def __init__(self):
        self.atomic = SimpleNamespace(add=np.add.at)
        self.local = SimpleNamespace(array=np.empty)
        self.shared = SimpleNamespace(array=lambda n, dtype: np.empty(n or self.dynamic, dtype))
        self.syncthreads = lambda: None

    def grid(self, rank):
        return self.position[0] if rank == 1 else self.position[:rank]

    def run(self, function, arguments, launch):
        self.dynamic = launch.shared
        self.gridDim, self.blockDim = (
            SimpleNamespace(x=x, y=y, z=z) for x, y, z in (launch.grid, launch.block)
        )
        for self.position in itertools.product(*map(range, np.multiply(launch.grid, launch.block))):
            function(*arguments)


def definitions_in(sources):
    """By name, code that defines each function of the files, without its decorators."""
    definitions = {}
    for source in sources:
        for node in ast.parse(source.read_text()).body:
            if isinstance(node, ast.FunctionDef):
                node.decorator_list = []
                definitions[node.name] = compile(ast.Module([node], []), source, "exec")
    return definitions


class Emulator:
    """A hook for `StandIn.on_launch`, for a bundle's kernels and their `definitions_in`."""

    def __init__(self, standin, bundle, definitions):
        self.standin, self.bundle, self.definitions = standin, bundle, definitions
        self.thread = Thread()

    @cache  # noqa: B019 - an emulator lasts as long as its process
    def find(self, entry):
        for name in filter(entry.startswith, self.definitions):
            for signature in self.bundle.kernel(name)["signatures"]:
                for variant in signature["variants"]:
                    if variant["entry"] == entry:
                        return name, signature, variant
        raise LookupError(entry)

    def function(self, name):
        names = {"cuda": self.thread, "np": np, "xoroshiro128p_next": xoroshiro128p_next}
        exec(self.definitions[name], names)
        return names[name]

    def __call__(self, launch):
        name, signature, variant = self.find(launch.entry)
        parts = iter(launch.parameters)
        arguments = [decode(kind, parts) for kind in signature["types"]]
        if "mapping" in variant:  # the source sees the launch that was asked for
            asked = [int.from_bytes(next(parts), "little") for _ in variant["parameters"]]
            launch = SimpleNamespace(**vars(launch) | {"grid": asked[:3], "block": asked[3:]})
        assert next(parts, None) is None
        try:
            self.thread.run(self.function(name), arguments, launch)
        except ValueError:
            if not signature["raises"]:
                raise
            self.report(launch, signature["raises"])

    def report(self, launch, raises):
        """Leave the exception in the globals, as a `debug=True` kernel does."""
        (code,) = (code for code, error in raises.items() if error["base"] == "ValueError")
        values = {"errcode": int(code)}
        for axis, position, size in zip("xyz", self.thread.position, launch.block, strict=True):
            values[f"ctaid{axis}"], values[f"tid{axis}"] = divmod(position, size)
        for name, value in values.items():
            symbol = f"{launch.entry}__{name}__".encode()
            address = self.standin.get("cuLibraryGetGlobal", None, launch.library, symbol)
            ctypes.c_int32.from_address(address).value = value
