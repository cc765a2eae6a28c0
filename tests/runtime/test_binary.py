"""The compiled extension, as the dynamic loader sees it."""

import pytest
from elftools.elf.elffile import ELFFile

from support import native


@pytest.fixture
def extension(built):
    with (built / "launch_kernels/_runtime/_native.abi3.so").open("rb") as file:
        yield ELFFile(file)


def test_only_the_init_function_is_exported(extension):
    symbols = extension.get_section_by_name(".dynsym").iter_symbols()
    defined = [symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"]
    assert defined == ["PyInit__native"]


def test_neither_the_driver_nor_python_is_linked(extension):
    needed = extension.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")
    names = {tag.needed.partition(".")[0] for tag in needed if not tag.needed.startswith("ld")}
    assert names <= {"libc", "libm", "libdl", "libpthread"}
    symbols = extension.get_section_by_name(".dynsym").iter_symbols()
    assert [symbol.name for symbol in symbols if symbol.name.startswith("cu")] == []


def test_the_launchers_declarations_agree_with_the_real_headers():
    assert list(native.build("declarations").rglob("declarations.c.o"))
