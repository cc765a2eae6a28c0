"""What goes into an object, and what is refused."""

import io
import re
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import cubinet_runtime
from cubinet._model.program import LinkInput, Program
from cubinet._support.errors import BuildError
from cubinet._targets.cpu import compile_object, table_source
from cubinet._targets.cpu.table import descriptor_symbol
from support.compiling import compile_source

NATIVE = Path(cubinet_runtime.__file__).parent / "native" / "cpu"
BARRIER = "call void @llvm.nvvm.barrier0()"
MATH = """
    %x = load double, double* %data
    %y = call double @llvm.pow.f64(double %x, double %x)
    %z = frem double %y, %x
    %w = call double @__nv_exp(double %z)
    %v = call double @__nv_floor(double %w)
    store double %v, double* %data
"""


def program(body, rest="", entry="kernel", **settings):
    module = f"""
target triple = "nvptx64-nvidia-cuda"
declare void @llvm.nvvm.barrier0()
declare double @llvm.pow.f64(double, double)
declare double @__nv_exp(double)
declare double @__nv_floor(double)
define void @"{entry}"(double* %data) {{
    {body}
    ret void
}}
{rest}
"""
    return Program(entry, (module,), **settings)


def symbols(data):
    return list(ELFFile(io.BytesIO(data)).get_section_by_name(".symtab").iter_symbols())[1:]


@pytest.mark.parametrize("entry", ["kernel", "größe"])
def test_the_descriptor_is_the_only_global_name(entry):
    data = compile_object(program(MATH + BARRIER, entry=entry))
    defined = [s for s in symbols(data) if s["st_shndx"] != "SHN_UNDEF"]
    (exported,) = [s for s in defined if s["st_info"]["bind"] != "STB_LOCAL"]
    assert exported["st_other"]["visibility"] == "STV_HIDDEN"
    assert exported.name.isascii()
    assert f"&{exported.name}," in table_source([entry])


def test_escaped_names_do_not_collide():
    assert len({descriptor_symbol(entry) for entry in ("a.b", "a_b", "a_2eb")}) == 3


def test_only_a_kernel_that_waits_is_a_coroutine():
    def names(body):
        return {symbol.name for symbol in symbols(compile_object(program(body)))}

    assert names(MATH) & {"run_block", "step"} == {"run_block"}
    assert names(MATH + BARRIER) & {"run_block", "step"} == {"step"}


COUNTING = """
@cuda.jit("(i4[::1], f4[::1], i4[::1])")
def tally(counts, largest, out):
    for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        out[cuda.atomic.add(counts, 0, 1)] = i
        cuda.atomic.max(largest, 0, i)
"""


def test_a_loop_of_atomics_that_does_not_poll_stays_a_plain_loop(tmp_path):
    objects = compile_source(COUNTING, tmp_path, "cpu").code.values()
    names = {symbol.name for data in objects for symbol in symbols(data)}
    assert names & {"run_block", "step"} == {"run_block"}


def test_an_object_does_not_depend_on_what_was_compiled_before():
    first = compile_object(program(BARRIER + MATH))
    compile_object(program(MATH))
    assert compile_object(program(BARRIER + MATH)) == first


@pytest.mark.parametrize(
    ("processor", "machine"),
    [("x86_64", "EM_X86_64"), ("aarch64", "EM_AARCH64"), ("powerpc64le", "EM_PPC64")],
)
def test_no_platform_calls_a_function_that_glibc_has_given_a_new_version(processor, machine):
    data = compile_object(program(BARRIER + MATH), f"{processor}-unknown-linux-gnu")
    assert ELFFile(io.BytesIO(data))["e_machine"] == machine
    needed = {symbol.name for symbol in symbols(data) if symbol["st_shndx"] == "SHN_UNDEF"}
    # The baseline x86-64 has no instruction for floor, which only SSE4.1 brought.
    assert needed - {".TOC."} == {"cubinet_cpu_pow", "cubinet_cpu_fmod", "cubinet_cpu_exp"} | (
        {"floor"} if processor == "x86_64" else set()
    )


def test_the_runtime_links_with_no_kernels_and_needs_only_glibc_2_17(tmp_path):
    (tmp_path / "table.c").write_text(table_source([]))
    sources = [tmp_path / "table.c", *NATIVE.glob("*.c")]
    library = tmp_path / "runtime.so"
    flags = ["-std=c11", "-O1", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wl,-z,defs"]
    subprocess.run(
        ["cc", *flags, "-fPIC", "-shared", "-pthread", *sources, "-lm", "-o", library], check=True
    )
    assert max(map(int, re.findall(rb"GLIBC_2\.(\d+)", library.read_bytes()))) <= 17


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        (program('call void asm sideeffect "trap;", ""()'), r"inline PTX \('trap;'\)"),
        (
            program(
                "call void @mix()", "declare void @mix()", links=(LinkInput("mix.cu", "cu", b""),)
            ),
            r"linked CUDA code \('mix', from 'mix.cu'\)",
        ),
        (
            program("call void @llvm.nvvm.pm.event()", "declare void @llvm.nvvm.pm.event()"),
            "intrinsic 'llvm.nvvm.pm.event'",
        ),
        (
            program(
                "call void @again()",
                f"define void @again() {{\n{BARRIER}\ncall void @again()\nret void\n}}",
            ),
            "barrier or warp operation in a recursive function",
        ),
        (program("%big = alloca [100000 x double]"), "local arrays take 800000 bytes"),
        (
            program(
                "store i8 1, i8 addrspace(3)* @big",
                "@big = addrspace(3) global [300000 x i8] undef",
            ),
            "shared arrays take 300000 bytes",
        ),
    ],
)
def test_what_cannot_run_is_named(refused, message):
    with pytest.raises(BuildError, match=message):
        compile_object(refused)


LINKED = """
twice = cuda.declare_device("twice", "i4(i4)", link=cuda.CUSource(
    'extern "C" __device__ int twice(int *out, int x) { *out = 2 * x; return 0; }', name="two.cu"))

@cuda.jit("(i4[::1],)")
def portable(data):
    data[0] = 1

@cuda.jit("(i4[::1],)")
def linked(data):
    data[0] = twice(data[0])
"""


def test_the_build_names_the_kernel_and_the_setting_that_leaves_it_out(tmp_path):
    with pytest.raises(BuildError, match=r"(?s)linked\(int32.*two\.cu.*cpu = false"):
        compile_source(LINKED, tmp_path, "sm_90 cpu")

    settings = "kernels.linked.cpu = false"
    kernels = compile_source(LINKED, tmp_path, "sm_90 cpu", settings=settings).manifest["kernels"]
    assert {
        name: {image["architecture"] for image in kernel["signatures"][0]["variants"][-1]["images"]}
        for name, kernel in kernels.items()
    } == {"portable": {"sm_90", "cpu"}, "linked": {"sm_90"}}
