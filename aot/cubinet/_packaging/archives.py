"""Add files to the wheel or sdist that a backend has finished.

A precompiled sdist carries a copy of this file, so it imports only the standard library.
"""

import base64
import copy
import csv
import gzip
import hashlib
import io
import os
import re
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

Files = dict[str, bytes]  # by their paths in an archive

# What cubinet writes in a module's folder. The project may have files of its own there.
GENERATED = ("__init__.py", "__init__.pyi", "py.typed", "_runtime", ".gitignore")
PURE = "py3-none-any"

_EARLIEST = 315532800  # 1980, before which ZIP has no dates


def is_generated(name: str, modules: Iterable[str]) -> bool:
    """Whether a path in a wheel is that of a file which cubinet writes for one of `modules`."""
    folders = (module.replace(".", "/") + "/" for module in modules)
    return any(
        name.startswith(folder) and name[len(folder) :].partition("/")[0] in GENERATED
        for folder in folders
    )


def files_of(wheel: Path) -> Files:
    with zipfile.ZipFile(wheel) as archive:
        return {
            each.filename: archive.read(each) for each in archive.infolist() if not each.is_dir()
        }


def contents_of(wheel: Path) -> Files:
    """Its files without its metadata."""
    return {name: data for name, data in files_of(wheel).items() if not _is_metadata(name)}


def tag_of(wheel: Path) -> str:
    return "-".join(wheel.stem.split("-")[-3:])


def amend_wheel(wheel: Path, added: Files, modules: Collection[str], tag: str) -> Path:
    """Replace `wheel` with one that has this tag, and `added` for what it had of `modules`.

    The result depends on no file's date, order or owner.
    """
    with zipfile.ZipFile(wheel) as archive:
        programs = {
            each.filename for each in archive.infolist() if each.external_attr >> 16 & 0o100
        }
    kept = {name: data for name, data in files_of(wheel).items() if not is_generated(name, modules)}
    programs = (programs - {*added}) | {name for name in added if name.endswith(".so")}
    target = wheel.with_name(f"{wheel.stem.rsplit('-', 3)[0]}-{tag}.whl")
    with _replacing(target) as draft:
        write_wheel(draft, kept | added, tag, programs)
    if target != wheel:
        wheel.unlink()
    return target


def write_wheel(path: Path, files: Files, tag: str, programs: Collection[str] = ()) -> None:
    """`files` must have a WHEEL file. This sets its tags, and writes RECORD."""
    (described,) = (name for name in files if re.fullmatch(r"[^/]+\.dist-info/WHEEL", name))
    record = described.removesuffix("WHEEL") + "RECORD"
    files = files | {described: _retagged(files[described], tag)}
    names = sorted(files.keys() - {record}, key=lambda name: (_is_metadata(name), name))
    listing = io.StringIO()
    rows = [(name, _hash(files[name]), len(files[name])) for name in names]
    csv.writer(listing, lineterminator="\n").writerows([*rows, (record, "", "")])
    files[record] = listing.getvalue().encode()
    date = time.gmtime(max(int(os.environ.get("SOURCE_DATE_EPOCH") or 0), _EARLIEST))[:6]
    with zipfile.ZipFile(path, "w") as archive:
        for name in [*names, record]:
            member = zipfile.ZipInfo(name, date)
            member.create_system = 3  # Unix, whose modes these are
            member.external_attr = (0o100755 if name in programs else 0o100644) << 16
            archive.writestr(member, files[name], zipfile.ZIP_DEFLATED)


def amend_sdist(sdist: Path, added: Files, removed: Collection[str] = ()) -> None:
    """Add or replace files, and remove files and folders, by their paths in the project."""
    with _replacing(sdist) as draft, tarfile.open(sdist) as source:
        top = source.getnames()[0].partition("/")[0]
        model = source.getmember(f"{top}/PKG-INFO")
        with (
            draft.open("wb") as file,
            gzip.GzipFile(sdist.name, "wb", fileobj=file, mtime=int(model.mtime)) as compressed,
            tarfile.open(fileobj=compressed, mode="w", format=tarfile.PAX_FORMAT) as archive,
        ):
            for member in source.getmembers():
                name = member.name.partition("/")[2]
                if name not in added and not any(f"{name}/".startswith(f"{r}/") for r in removed):
                    archive.addfile(member, source.extractfile(member) if member.isfile() else None)
            for name, contents in added.items():
                member = copy.copy(model)
                member.name, member.size, member.pax_headers = f"{top}/{name}", len(contents), {}
                archive.addfile(member, io.BytesIO(contents))


def names_in_sdist(sdist: Path) -> set[str]:
    with tarfile.open(sdist) as archive:
        return {name.partition("/")[2] for name in archive.getnames()}


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    """Write those that differ. Each is a new file, since a process may have mapped the old one."""
    for name, contents in files.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != contents:
            path.parent.mkdir(parents=True, exist_ok=True)
            with _replacing(path) as draft:
                draft.write_bytes(contents)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        yield Path(scratch, path.name)
        Path(scratch, path.name).replace(path)


def _is_metadata(name: str) -> bool:
    return name.partition("/")[0].endswith(".dist-info")


def _hash(data: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def _retagged(described: bytes, tag: str) -> bytes:
    pythons, abis, platforms = (part.split(".") for part in tag.split("-"))
    lines = [
        line
        for line in described.decode().splitlines()
        if line and not line.lower().startswith(("tag:", "root-is-purelib:"))
    ]
    lines.append(f"Root-Is-Purelib: {'true' if platforms == ['any'] else 'false'}")
    lines += (f"Tag: {a}-{b}-{c}" for a in pythons for b in abis for c in platforms)
    return "".join(f"{line}\n" for line in lines).encode()


def with_extension(tag: str, platform: str) -> str:
    """The tag of a wheel after it has gained one of cubinet's extensions, built for `platform`."""
    python, abi, theirs = tag.split("-")
    if abi == "none" or (abi == "abi3" and re.fullmatch(r"cp3(\d|10)", python)):
        python, abi = "cp311", "abi3"
    return f"{python}-{abi}-{platform if theirs == 'any' else theirs}"
