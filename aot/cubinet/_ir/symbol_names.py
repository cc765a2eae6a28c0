"""Make NVVM IR depend on nothing but the code: not on counters, addresses, set order or paths."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from .._model.program import Program
from .._support.paths import Locations

# llvmlite quotes every name and escapes quotes inside strings, so this finds each whole.
_QUOTED = re.compile(r'(@|linkageName: )?"([^"]*)"')
_FUNCTION = re.compile(r'^define [^@]*@"([^"]*)"', re.MULTILINE)
# Dynamic shared memory is external, yet named by Numba's counter.
_VARIABLE = re.compile(r'^@"([^"]*)" = (?!appending|external (?!addrspace\(3\)))', re.MULTILINE)
_ENVIRONMENT = re.compile(r'^(@"_ZN08NumbaEnv[^"]*") = .*\n', re.MULTILINE)
_FILE = re.compile(r'DIFile\(directory: "([^"]*)", filename: "([^"]*)"\)')
_UNSAFE_IN_PTX = re.compile(r'[^ -~]|["\\]')
_METADATA = re.compile(r"^!\d+ = .*", re.MULTILINE)
_ADDRESS = re.compile(r"0x[0-9a-f]{9,}|\d{12,}|(?<= from ')[^']*")


def rename(
    modules: Sequence[str], old_entry: str, entry: str, locations: Locations
) -> tuple[str, ...]:
    """Order the modules as the first one reaches them, and name each symbol after `entry`.

    With that prefix, the helpers of two exported functions do not collide in one link.
    """
    texts = [_drop_environments(module.partition("\n")[2]) for module in modules]
    homes: dict[str, int] = {}
    for index, text in enumerate(texts):
        for name in _FUNCTION.findall(text):
            homes.setdefault(name, index)
    ours = {*homes, *(name for text in texts for name in _VARIABLE.findall(text))}

    names, order = {old_entry: entry}, [0]
    for index in order:
        for prefix, name in _QUOTED.findall(texts[index]):
            if prefix != "@" or name not in ours or name in names:
                continue
            if name.startswith(f"{old_entry}__"):  # the launcher reads these by name
                names[name] = entry + name.removeprefix(old_entry)
            else:
                names[name] = f"{entry}_{_role(name, homes)}{len(names)}"
            if homes.get(name, index) not in order:
                order.append(homes[name])

    def renamed(match: re.Match[str]) -> str:
        if match[1]:
            return f'{match[1]}"{names.get(match[2], match[2])}"'
        return match[0].replace("\n", r"\0A")  # in inline PTX; later steps read line by line

    return tuple(_clean_debug_info(_QUOTED.sub(renamed, texts[i]), locations) for i in order)


def move(program: Program, entry: str) -> Program:
    """A program with canonical names, under another entry."""
    prefix = re.compile(rf'(@|linkageName: )"{re.escape(program.entry)}(?=[_"])')
    modules = tuple(prefix.sub(rf'\1"{entry}', module) for module in program.modules)
    return replace(program, entry=entry, modules=modules)


def _role(name: str, functions: dict[str, int]) -> str:
    if name in functions:
        return "function"
    return "shared" if name.startswith("_cudapy_smem") else "data"


def _drop_environments(text: str) -> str:
    """Numba declares one for each function, for Python objects that a kernel cannot have."""
    return _ENVIRONMENT.sub(lambda found: found[0] if text.count(found[1]) > 1 else "", text)


def _clean_debug_info(text: str, locations: Locations) -> str:
    if "DIFile" not in text:
        return text
    addresses: dict[str, int] = {}

    def file(match: re.Match[str]) -> str:
        name = locations.portable(os.path.join(_unescape(match[1]), _unescape(match[2])))
        return f'DIFile(directory: ".", filename: "{_UNSAFE_IN_PTX.sub("_", name)}")'

    def numbered(match: re.Match[str]) -> str:
        return str(addresses.setdefault(match[0], len(addresses)))

    def without_addresses(line: re.Match[str]) -> str:
        return re.sub(
            r'(?<=\bname: ")[^"]*|(?<=identifier: ")[^"]*',
            lambda string: _ADDRESS.sub(numbered, string[0]),
            line[0],
        )

    return _FILE.sub(file, _METADATA.sub(without_addresses, text))


def _unescape(text: str) -> str:
    raw = re.sub(rb"\\([0-9a-fA-F]{2})", lambda m: bytes.fromhex(m[1].decode()), text.encode())
    return os.fsdecode(raw)
