"""Spell the manifest's types in C, and define the structs that this takes."""

import hashlib
import math
from dataclasses import dataclass

from .._model.manifest import Field, Type
from .text import Scope, comment

_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long long"}

# NVRTC has no standard headers, so the header includes none.
PRELUDE = """\
#ifndef CUBINET_HEADER_PRELUDE
#define CUBINET_HEADER_PRELUDE
#ifdef __cplusplus
typedef bool cubinet_bool;
#define CUBINET_ASSERT(condition) static_assert(condition, #condition)
#else
typedef _Bool cubinet_bool;
#define CUBINET_ASSERT(condition) _Static_assert(condition, #condition)
#endif
#ifdef __CUDACC_RTC__
#define CUBINET_OFFSET(type, field) __INTADDR__(&((type *)0)->field)
#else
#define CUBINET_OFFSET(type, field) __builtin_offsetof(type, field)
#endif
typedef unsigned short cubinet_float16;  /* its bits, as from __half_as_ushort */
typedef unsigned short cubinet_bfloat16; /* its bits, as from __bfloat16_as_ushort */
typedef struct { float real, imag; } cubinet_complex64;
typedef struct { double real, imag; } cubinet_complex128;
#endif"""


@dataclass(frozen=True)
class Member:
    """A member of a struct, at an offset that the compiled code has fixed."""

    type: str
    name: str
    offset: int
    size: int
    alignment: int
    shape: tuple[int, ...] = ()


def declare(type: str, name: str) -> str:
    return f"{type}{name}" if type.endswith("*") else f"{type} {name}"


def struct(name: str, members: list[Member], size: int) -> str:
    """A struct with exactly this layout, and assertions that the compiler agrees."""
    names = Scope([name, *(member.name for member in members)])
    lines, checks, end = [], [], 0

    def pad(to: int) -> None:
        if to > end:
            lines.append(f"    char {names.claim(f'padding{end}')}[{to - end}];")

    for member in sorted(members, key=lambda member: member.offset):
        text = declare(member.type, member.name) + "".join(f"[{n}]" for n in member.shape)
        if member.size == 0 or member.offset < end:
            why = f"{text} at offset {member.offset} is empty or overlaps another field"
            lines.append(f"    {comment(why)}")
            continue
        pad(member.offset)
        lines.append(f"    {text};")
        checks.append(f"CUBINET_ASSERT(CUBINET_OFFSET({name}, {member.name}) == {member.offset});")
        end = member.offset + member.size
    pad(size)
    if size == 0:
        return f"typedef struct {name} {name};"

    lines = [f"typedef struct {name} {{", *lines, f"}} {name};"]
    if any(member.offset % member.alignment or size % member.alignment for member in members):
        lines = ["#pragma pack(push, 1)", *lines, "#pragma pack(pop)"]
    return "\n".join([*lines, f"CUBINET_ASSERT(sizeof({name}) == {size});", *checks])


class Types:
    """Spells types, and collects the definitions of those that it has spelled."""

    def __init__(self) -> None:
        self.definitions: dict[str, str] = {}  # each after those that it uses

    def stored(self, type: Type) -> str:
        """The C type of a value in memory."""
        match type["kind"]:
            case "int" if type["size"] == 1:
                return "signed char"
            case "int" | "datetime" | "timedelta":
                return _INTEGERS[type["size"]]
            case "uint":
                return f"unsigned {_INTEGERS[type['size']]}"
            case "bool":
                return "cubinet_bool"
            case "float":
                return {2: "cubinet_float16", 4: "float", 8: "double"}[type["size"]]
            case "bfloat":
                return "cubinet_bfloat16"
            case "complex":
                return f"cubinet_complex{8 * type['size']}"
            case "enum":
                return self.stored(type["item"])
            case "pointer":
                return self.pointer(type.get("item"), written=True)
            case "record":
                return self._record(type["kind"], type["fields"], type["size"])
            case "bytes" | "text":
                field = Field(name="text", offset=0, type=type, shape=[])
                return self._record(type["kind"], [field], type["size"])
            case "tuple":
                items = enumerate(type["items"])
                lines = "".join(f"    {declare(self.passed(t), f'item{i}')};\n" for i, t in items)
                return self._define("tuple", f"typedef struct @ {{\n{lines}}} @;")
        return "void"  # reached only through a pointer

    def passed(self, type: Type) -> str:
        """The C type of a value that is passed or returned in one piece."""
        written = type.get("written", True)
        if type["kind"] == "record":
            return self.pointer(type, written)
        if type["kind"] == "pointer":
            return self.pointer(type.get("item"), written)
        return self.stored(type)

    def pointer(self, item: Type | None, written: bool) -> str:
        target = self.stored(item) if item else "void"
        if target.endswith("*"):
            return f"{target}*"
        return f"{target} *" if written else f"const {target} *"

    def _record(self, kind: str, fields: list[Field], size: int) -> str:
        names = Scope()
        members = [self._member(field, names.claim(field["name"])) for field in fields]
        return self._define(kind, struct("@", members, size))

    def _member(self, field: Field, name: str) -> Member:
        type, shape = field["type"], tuple(field["shape"])
        size = type["size"] * math.prod(shape)
        if type["kind"] in ("bytes", "text"):
            spelling, width = ("char", 1) if type["kind"] == "bytes" else ("unsigned int", 4)
            shape += (type["size"] // width,)
        else:
            spelling = self.stored(type)
        return Member(spelling, name, field["offset"], size, _alignment(type), shape)

    def _define(self, kind: str, text: str) -> str:
        """Name the struct "@" after its layout, so that two modules' headers agree on it."""
        name = f"cubinet_{kind}_{hashlib.sha256(text.encode()).hexdigest()[:12]}"
        guard = name.upper()
        self.definitions[name] = (
            f"#ifndef {guard}\n#define {guard}\n{text.replace('@', name)}\n#endif"
        )
        return name


def _alignment(type: Type) -> int:
    """The most that C may ask of this type, which for a packed record is more than Numba does."""
    match type["kind"]:
        case "record":
            return max((_alignment(field["type"]) for field in type["fields"]), default=1)
        case "bytes":
            return 1
        case "text":
            return 4
        case "complex":
            return type["size"] // 2
    return type["size"]
