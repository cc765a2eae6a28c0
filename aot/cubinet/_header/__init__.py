"""The header that `cubinet compile` writes, for C11 and C++11 and later, nvcc and NVRTC."""

from collections.abc import Iterator

from .._model.manifest import Argument, DeviceFunction, Kernel, Manifest, Parameter, Signature, Type
from .parameters import Slot, name_at, slots, type_at
from .text import Scope, comment, identifier, is_declared_by_cuda, letters, string
from .types import PRELUDE, Member, Types, declare, struct

LINE = 100


def render(manifest: Manifest) -> str:
    return _Header(manifest).text()


def check_function(name: str, types: list[Type], returns: Type) -> None:
    """Raise ValueError unless CUDA C++ can declare and call this device function."""
    if identifier(name) != name or is_declared_by_cuda(name):
        why = "C or CUDA has that name or reserves it" if name.isascii() else "it is not ASCII"
        raise ValueError(f"'{name}' cannot be the name of a C function: {why}. Rename it.")
    for type in types:
        _check_argument(type)
    if returns["kind"] != "none":
        _check_result(returns)


def _check_argument(type: Type) -> None:
    if type["kind"] in ("bytes", "text"):
        raise ValueError(f"C cannot pass {type['name']} by value. Put it in a record.")
    for inner in [type["item"]] if type["kind"] == "optional" else type.get("items", []):
        _check_argument(inner)


def _check_result(type: Type) -> None:
    if type["kind"] == "tuple" and type["items"]:
        for item in type["items"]:
            _check_result(item)
    elif type["kind"] in ("array", "bytes", "text", "optional", "none", "omitted", "tuple"):
        raise ValueError(
            f"a C function cannot return {type['name']}. "
            "Return numbers, or write the result to an array or record argument."
        )


class _Header:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        parts = [letters(part).strip("_") for part in manifest["module"].split(".")]
        self._prefix = "_".join(parts)
        self._names = Scope(manifest["functions"])
        self._types = Types()
        self._enums: list[Type] = []

    def text(self) -> str:
        manifest = self._manifest
        body = [part for each in manifest["functions"].values() for part in self._function(each)]
        kernels = [each for each in manifest["kernels"].values() if "ufunc" not in each]
        body += [part for each in kernels for part in self._kernel(each)]
        guard = f"CUBINET_MODULE_{'_DOT_'.join(map(letters, manifest['module'].split('.')))}"
        sections = [
            comment(f"Written by cubinet for the module {manifest['module']}. Do not edit."),
            f"#ifndef {guard}\n#define {guard}",
            PRELUDE,
            *self._types.definitions.values(),
            *body,
            "#endif",
        ]
        return "\n\n".join(section for section in sections if section) + "\n"

    def _function(self, function: DeviceFunction) -> Iterator[str]:
        name, arguments, types = function["name"], function["arguments"], function["types"]
        layout = function["parameters"]
        parameters = slots(layout, arguments, types, self._types)
        result = self._types.passed(function["returns"])
        head = f"__device__ {declare(result, name)}"

        yield self._aliases(name, layout, arguments, types)
        yield self._constants([*types, function["returns"]])
        if function["returns"]["kind"] == "tuple":
            yield f"typedef {result} {self._names.claim(f'{name}_result_t')};"
        lines = [
            "#ifdef __CUDACC__",
            comment(f"{name}{function['text']}", function["doc"]),
            _call(f'extern "C" {head}', [slot.declaration for slot in parameters]) + ";",
        ]
        if any(slot.derived for slot in parameters):
            lines += [
                'extern "C++" {',
                _call(f"inline {head}", _inputs(parameters)) + " {",
                _call(f"return ::{name}", [slot.value for slot in parameters], indent=4) + ";",
                "}\n}",
            ]
        yield "\n".join([*lines, "#endif"])

    def _kernel(self, kernel: Kernel) -> Iterator[str]:
        notes = []
        if kernel["over"]:
            notes.append(f"Threads cover, in x, y, z order: {', '.join(kernel['over'])}.")
        if "grid" in kernel:
            notes.append(f"Blocks cover, in x, y, z order: {', '.join(kernel['grid'])}.")
        if "zeroed" in kernel:
            notes.append(f"Must start as zeros: {', '.join(kernel['zeroed'])}.")
        if kernel["block"]:
            notes.append(f"Needs blocks of {' x '.join(map(str, kernel['block']))} threads.")
        for argument, extents in kernel["shapes"].items():
            notes.append(f"{argument} has shape ({', '.join(map(str, extents))}).")
        yield comment(f"Kernel {kernel['name']}", kernel["doc"], "\n".join(notes))
        for index, signature in enumerate(kernel["signatures"]):
            stem = f"{self._prefix}_{letters(kernel['name'])}_{index}"
            yield from self._signature(stem, kernel, signature)

    def _signature(self, stem: str, kernel: Kernel, signature: Signature) -> Iterator[str]:
        arguments, types, layout = kernel["arguments"], signature["types"], signature["parameters"]
        parameters = slots(layout, arguments, types, self._types)
        size = max((each["offset"] + each["size"] for each in layout), default=0)
        entry = signature["variants"][-1]["entry"]  # the general one, which assumes nothing
        launch = " Needs a cooperative launch." if signature["cooperative"] else ""
        yield "\n".join(
            [
                comment(f"{kernel['name']}{signature['text']}{launch}"),
                f"#define {self._names.claim(f'{stem}_entry')} {string(entry)}",
                f"#define {self._names.claim(f'{stem}_size')} {size}",
            ]
        )
        yield self._aliases(stem, layout, arguments, types)
        yield self._constants(types)
        if not parameters:
            return

        name = self._names.claim(f"{stem}_parameters")
        members = [
            # A parameter is aligned to its size, unless it is a string.
            Member(slot.type, slot.name, each["offset"], each["size"], min(each["size"], 8))
            for slot, each in zip(parameters, layout, strict=True)
        ]
        yield struct(name, members, size + -size % 8)
        pack = self._names.claim(f"{stem}_pack")
        yield "\n".join(
            [
                "#ifndef __CUDACC_RTC__",
                _call(f"static inline struct {name} {pack}", _inputs(parameters)) + " {",
                f"    struct {name} cubinet_packed;",
                "    __builtin_memset(&cubinet_packed, 0, sizeof cubinet_packed);",
                *(f"    cubinet_packed.{slot.name} = {slot.value};" for slot in parameters),
                "    return cubinet_packed;",
                "}\n#endif",
            ]
        )

    def _aliases(
        self, stem: str, layout: list[Parameter], arguments: list[Argument], types: list[Type]
    ) -> str:
        """Name each record type after an argument that takes it, since a dtype has no name."""
        lines = []
        for each in layout:
            place, part = each["place"], each["part"]
            type = type_at(types, place)
            record = type.get("item", type)
            if part in ("value", "data") and record["kind"] == "record":
                alias = self._names.claim(f"{stem}_{name_at(arguments, place)}_t")
                lines.append(f"typedef {self._types.stored(record)} {alias};")
        return "\n".join(lines)

    def _constants(self, types: list[Type]) -> str:
        """The integer members of those enums among `types` that have not appeared before."""
        lines = []
        for type in types:
            inner = [type["item"]] if "item" in type else type.get("items", [])
            lines.append(self._constants(inner))
            if type["kind"] == "enum" and type not in self._enums:
                self._enums.append(type)
                for member, value in type["members"].items():
                    if isinstance(value, int):
                        name = self._names.claim(f"{self._prefix}_{type['name']}_{member}")
                        lines.append(f"#define {name} ({value:d}{'u' * (value >= 2**63)})")
        return "\n".join(line for line in lines if line)


def _inputs(parameters: list[Slot]) -> list[str]:
    return [slot.declaration for slot in parameters if not slot.derived]


def _call(head: str, items: list[str], indent: int = 0) -> str:
    """A prototype or a call, with a line for each item if they do not fit on one."""
    margin = " " * indent
    line = f"{margin}{head}({', '.join(items) or 'void'})"
    if len(line) + 2 <= LINE or not items:
        return line
    return f"{margin}{head}(\n" + ",\n".join(f"{margin}    {item}" for item in items) + ")"
