"""Read a built wheel, and run none of it."""

import email
import hashlib
import io
import lzma
import math
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from cubinet_runtime import Bundle, BundleError

from .._model.bundle import EXTENSION, SECTION, images_of
from .._model.manifest import Manifest
from .._support.errors import BuildError, context

MAX_UNPACKED = 2**30
MAX_FILES = 100_000
_MAX_SECTIONS = 1000
_IN_MEMORY = 2**25  # bytes; a larger extension is unpacked into a temporary file


@dataclass(frozen=True)
class File:
    sha256: str
    mode: int


@dataclass(frozen=True)
class Wheel:
    path: Path
    tags: list[str]
    tools: dict[str, str]  # those that come after the manifest's: name -> version
    modules: dict[str, Manifest]
    files: dict[str, File]
    date: tuple[int, int, int, int, int, int]


class _MeteredFile(io.BufferedReader):
    """Limits the list of files, all of which ZipFile reads and parses before it says how many."""

    allowance: float = 300 * MAX_FILES  # bytes

    def read(self, size: int | None = -1, /) -> bytes:
        self.allowance -= size or 0
        if self.allowance < 0:
            raise _too_large()
        return super().read(size)


def read(path: Path, *, pure_too: bool = False) -> Wheel:
    """The wheel's contents, with every image checked against its digest."""
    with context(str(path)):
        if not path.is_file():
            raise BuildError("it is not a file." if path.exists() else "there is no such file.")
        if path.stat().st_size > MAX_UNPACKED:
            raise _too_large()
        try:
            with _MeteredFile(io.FileIO(path)) as file, zipfile.ZipFile(file) as archive:
                file.allowance = math.inf
                return _read(path, archive, pure_too)
        except (
            zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError
        ) as error:  # fmt: skip
            raise BuildError(f"it is not a wheel, or is truncated or damaged ({error}).") from None


@contextmanager
def trusting_manifest() -> Iterator[None]:
    """Code in here may assume that a manifest which was read from a wheel has the right shape."""
    try:
        yield
    except BundleError as error:
        raise BuildError(str(error)) from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise BuildError(f"the manifest is damaged ({type(error).__name__}: {error}).") from None


def open_bundle(data: bytes) -> Manifest:
    with trusting_manifest():
        bundle = Bundle(data)
        index = bundle.index
        # Entries and images lie side by side, which bounds the work that a small file can ask for.
        spans = [*index["kernels"].values(), *index["functions"].values()]
        _check_total([size for _, size in spans], data)
        kernels = {name: bundle.kernel(name) for name in index["kernels"]}
        functions = {name: bundle.function(name) for name in index["functions"]}
        manifest = cast(Manifest, index | {"kernels": kernels, "functions": functions})
        stored = [pair for pair in images_of(manifest) if pair[1]["architecture"] != "cpu"]
        _check_total([image.get("stored", image["size"]) for _, image in stored], data)
        for entry, image in stored:
            if hashlib.sha256(bundle.image(image)).hexdigest() != image["sha256"]:
                raise BuildError(
                    f"the {image['architecture']} image of {entry} is damaged: "
                    "it differs from its digest in the manifest."
                )
        return manifest


def _check_total(sizes: list[int], data: bytes) -> None:
    if sum(map(abs, sizes)) > len(data):
        raise BundleError("The bundle is truncated.")


def _too_large() -> BuildError:
    return BuildError(
        f"it is too large. The limit is {MAX_UNPACKED >> 30} GiB unpacked and {MAX_FILES:,} files."
    )


def _read(path: Path, archive: zipfile.ZipFile, pure_too: bool) -> Wheel:
    members = archive.infolist()
    if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_UNPACKED:
        raise _too_large()
    described = [m for m in members if re.fullmatch(r"[^/]+\.dist-info/WHEEL", m.filename)]
    if not described:
        raise BuildError("it is a ZIP file, but not a wheel.")
    if not any(member.filename.endswith(EXTENSION) for member in members):
        names = archive.namelist()
        if not any(name.endswith("/_runtime/pure.pyi") for name in names):
            raise BuildError("this wheel has no module that cubinet built.")
        if not pure_too:
            raise BuildError("this is a pure wheel, built with `--arch none`. It has no kernels.")
    with archive.open(described[0]) as file:
        fields = email.message_from_string(file.read(2**16).decode(errors="replace"))
    generator, _, version = fields.get("Generator", "").partition(" ")
    tools, modules, files = {generator: version}, {}, {}
    for member in members:
        with archive.open(member) as file:
            if member.filename.endswith(EXTENSION):
                name = member.filename.removesuffix(EXTENSION).replace("/", ".")
                with context(name), tempfile.SpooledTemporaryFile(_IN_MEMORY) as extension:
                    shutil.copyfileobj(file, extension)
                    extension.seek(0)
                    digest = hashlib.file_digest(cast(Any, extension), "sha256")
                    bundle, tools["C compiler"] = _sections(extension, member.file_size)
                    modules[name] = open_bundle(bundle)
            else:
                digest = hashlib.file_digest(cast(Any, file), "sha256")
        files[member.filename] = File(digest.hexdigest(), member.external_attr >> 16)
    return Wheel(path, fields.get_all("Tag", []), tools, modules, files, described[0].date_time)


def _sections(extension: IO[bytes], size: int) -> tuple[bytes, str]:
    """The bundle, and the signature of the C compiler."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    def contents(name: str, most: int) -> bytes:
        if (section := elf.get_section_by_name(name)) is None:
            return b""
        extension.seek(min(section["sh_offset"], size))
        return extension.read(min(section["sh_size"], most))

    try:
        elf = ELFFile(extension)
        if elf.num_sections() > _MAX_SECTIONS:
            raise ELFError("too many sections")
        bundle, comment = contents(SECTION, size), contents(".comment", 2**16)
    except (ELFError, OverflowError, AssertionError, OSError) as error:
        raise BuildError(f"its extension is truncated or damaged ({error}).") from None
    if not bundle:
        raise BuildError("its extension holds no cubinet bundle.")
    return bundle, comment.strip(b"\0").replace(b"\0", b", ").decode(errors="replace")
