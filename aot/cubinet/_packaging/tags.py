"""Choose the tags of a wheel from the binaries in it."""

import platform
import sys
import sysconfig
import tempfile
from pathlib import Path

from .._support import console
from . import archives, manylinux

# The first bytes of ELF, Mach-O and Windows binaries.
_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90\x00", b"MZx\x00")


def machine() -> str:
    """The processor that is built for, by its name in a tag."""
    return sysconfig.get_platform().removeprefix("linux-")


def may_be_manylinux() -> bool:
    return platform.libc_ver()[0] == "glibc" and machine() in manylinux.MACHINES


def is_binary(contents: bytes) -> bool:
    return contents.startswith(_MAGIC)


def earned_platform(wheel: Path) -> str:
    objections = manylinux.objections(wheel, machine())
    if not objections:
        return manylinux.platform_tag(machine())
    console.warn(
        f"the wheel is tagged linux_{machine()}, for this system only, because "
        f"{'; '.join(objections)}. `auditwheel repair` may find it a manylinux tag."
    )
    return f"linux_{machine()}"


def earned(theirs: str, files: archives.Files) -> str:
    """The tag of a wheel with `files`, to which its backend gave `theirs` before our modules."""
    local = f"linux_{machine()}"
    python, abi, system = archives.with_extension(theirs, local).split("-")
    binaries = {name: contents for name, contents in files.items() if is_binary(contents)}
    with tempfile.TemporaryDirectory() as scratch:
        trial = Path(scratch, f"trial-0-{python}-{abi}-{local}.whl")  # auditwheel reads only wheels
        described = {"trial-0.dist-info/WHEEL": b"Wheel-Version: 1.0\n"}
        archives.write_wheel(trial, binaries | described, archives.tag_of(trial))
        if system == local and may_be_manylinux():
            system = earned_platform(trial)
        if "-none-" in theirs and manylinux.needs_one_python(trial):
            python = abi = "cp{}{}".format(*sys.version_info)
    return f"{python}-{abi}-{system}"
