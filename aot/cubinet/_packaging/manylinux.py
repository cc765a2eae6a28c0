"""Check that a wheel has earned its manylinux and abi3 tags."""

import io
import json
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from elftools.elf.elffile import ELFFile

GLIBC = (2, 17)
MACHINES = {"x86_64": "EM_X86_64", "aarch64": "EM_AARCH64", "ppc64le": "EM_PPC64"}

# The libraries of glibc itself.
_LIBRARIES = re.compile(r"(libc|libm|libdl|libpthread|librt|libutil|ld-linux.*|ld64)\.so\.\d")


def platform_tag(machine: str) -> str:
    return "manylinux_{}_{}_{}".format(*GLIBC, machine)


def objections(wheel: Path, machine: str) -> list[str]:
    """Why the wheel may not load on every system with glibc 2.17.

    Most wheels need only that glibc, which is quick to see. auditwheel judges all others.
    """
    found, foreign = [], False
    for name, elf in _binaries(wheel):
        needs = [*_newer_needs(elf)]
        if elf["e_machine"] != MACHINES[machine]:
            foreign = True  # auditwheel would pass over this file
            needs.insert(0, f"another processor than {machine}")
        if needs:
            found.append(f"{name} needs {', '.join(needs)}")
    return [] if found and not foreign and _auditwheel_accepts(wheel, machine) else found


def _auditwheel_accepts(wheel: Path, machine: str) -> bool:
    command = sys.executable, "-P", "-m", "auditwheel", "show", "--json", wheel
    done = subprocess.run(command, capture_output=True)
    tag = "" if done.returncode else json.loads(done.stdout)["overall_tag"]
    glibc = re.fullmatch(rf"manylinux_(\d+)_(\d+)_{machine}", tag)
    return glibc is not None and (int(glibc[1]), int(glibc[2])) <= GLIBC


def needs_one_python(wheel: Path) -> bool:
    """Whether a binary in the wheel uses Python's C API, and is not named for its stable ABI."""
    return any(
        symbol.name.startswith(("Py", "_Py"))
        for name, elf in _binaries(wheel)
        if not name.endswith(".abi3.so")
        for section in elf.iter_sections("SHT_DYNSYM")
        for symbol in section.iter_symbols()
    )


def _binaries(wheel: Path) -> Iterator[tuple[str, ELFFile]]:
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                if (magic := member.read(4)) == b"\x7fELF":
                    elf = ELFFile(io.BytesIO(magic + member.read()))
                    if elf["e_machine"] != "EM_CUDA":
                        yield name, elf


def _newer_needs(elf: ELFFile) -> Iterator[str]:
    for section in elf.iter_sections("SHT_DYNAMIC"):
        needed = (tag.needed for tag in section.iter_tags("DT_NEEDED"))
        yield from (library for library in needed if not _LIBRARIES.fullmatch(library))
    for section in elf.iter_sections("SHT_GNU_verneed"):
        for library, versions in section.iter_versions():
            if _LIBRARIES.fullmatch(library.name):
                yield from (version.name for version in versions if not _is_old(version.name))


def _is_old(version: str) -> bool:
    numbered = re.fullmatch(r"GLIBC_(\d+)\.(\d+)(\.\d+)?", version)
    return numbered is not None and (int(numbered[1]), int(numbered[2])) <= GLIBC
