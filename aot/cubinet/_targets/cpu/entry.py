"""The functions through which the scheduler enters a kernel, and the record that lists them."""

from dataclasses import dataclass

import llvmlite.binding as llvm

from ..._ir import tokens
from ..._ir.module import Module
from ..._ir.parser import parse
from . import abi
from .abi import Context, Thread, Wait
from .storage import Layout, field
from .table import descriptor_symbol

COROUTINE = "cubinet.thread"
SUSPENDED = "suspended"  # the block of the coroutine that returns to the scheduler

_CONTEXT = f"%context = alloca [{abi.CONTEXT_SIZE} x i8], align 8"


@dataclass(frozen=True)
class Entry:
    name: str
    parameters: list[str]  # their LLVM types
    layout: Layout
    max_threads: int
    cooperative: bool


def with_loops(module: Module, entry: Entry) -> Module:
    """For a kernel whose threads never wait: run them one after another."""
    functions = f"""
define internal void @run_block(ptr %block) nounwind {{
start:
  {_CONTEXT}
  {_prologue(entry)}
  {_load_axes("size", "%block", Context.NTID)}
  br label %plane
plane:
  %tid.z = phi i32 [0, %start], [%next.z, %plane.end]
  br label %row
row:
  %tid.y = phi i32 [0, %plane], [%next.y, %row.end]
  br label %one
one:
  %tid.x = phi i32 [0, %row], [%next.x, %one]
  {_call_kernel(entry)}
  {_repeat("x", "one", "row.end")}
row.end:
  {_repeat("y", "row", "plane.end")}
plane.end:
  {_repeat("z", "plane", "end")}
end:
  ret void
}}"""
    return _with(module, entry, functions, "ptr @run_block, ptr null, ptr null")


def with_coroutine(module: Module, entry: Entry) -> Module:
    """For any other: LLVM keeps what a thread needs after a wait in a frame of fixed size.

    Called with no frame, the coroutine returns that size, which nothing outside it can ask for.
    Frames lie one after another, so the size is rounded up to their alignment.
    """
    end_type = "void" if llvm.llvm_version_info[0] >= 22 else "i1"
    functions = f"""
declare token @llvm.coro.id(i32, ptr, ptr, ptr)
declare i64 @llvm.coro.size.i64()
declare i64 @llvm.coro.align.i64()
declare ptr @llvm.coro.begin(token, ptr)
declare i8 @llvm.coro.suspend(token, i1)
declare {end_type} @llvm.coro.end(ptr, i1, token)
declare void @llvm.coro.resume(ptr)

define internal i64 @{COROUTINE}(ptr %block, ptr %thread, ptr %frame) {{
start:
  {_CONTEXT}
  %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
  %asks = icmp eq ptr %frame, null
  br i1 %asks, label %measure, label %run
measure:
  %least = call i64 @llvm.coro.size.i64()
  %alignment = call i64 @llvm.coro.align.i64()
  %negated = sub i64 0, %least
  %padding = urem i64 %negated, %alignment
  %bytes = add i64 %least, %padding
  ret i64 %bytes
run:
  %handle = call ptr @llvm.coro.begin(token %id, ptr %frame)
  {field("%handle.field", "%thread", Thread.HANDLE)}
  store ptr %handle, ptr %handle.field
  {_prologue(entry)}
  {_load_axes("size", "%block", Context.NTID)}
  {_load_axes("tid", "%thread", Thread.INDEX)}
  {field("%own", "%context", Context.THREAD)}
  store ptr %thread, ptr %own
  {_call_kernel(entry)}
  {field("%wait", "%thread", Thread.WAIT)}
  store i32 {Wait.EXITED:d}, ptr %wait
  br label %{SUSPENDED}
{SUSPENDED}:
  call {end_type} @llvm.coro.end(ptr null, i1 false, token none)
  ret i64 0
}}

define internal i64 @frame_size() nounwind {{
start:
  %bytes = call i64 @{COROUTINE}(ptr null, ptr null, ptr null)
  ret i64 %bytes
}}

define internal void @step(ptr %block, ptr %thread, ptr %frame) nounwind {{
start:
  {field("%field", "%thread", Thread.WAIT)}
  %wait = load i32, ptr %field
  %fresh = icmp eq i32 %wait, {Wait.START:d}
  br i1 %fresh, label %begin, label %resume
begin:
  %unused = call i64 @{COROUTINE}(ptr %block, ptr %thread, ptr %frame)
  ret void
resume:
  {field("%handle.field", "%thread", Thread.HANDLE)}
  %handle = load ptr, ptr %handle.field
  call void @llvm.coro.resume(ptr %handle)
  ret void
}}"""
    return _with(module, entry, functions, "ptr null, ptr @step, ptr @frame_size")


def _prologue(entry: Entry) -> str:
    """Copy the block into `%context`, and read the parameters."""
    lines = [
        f"call void @llvm.memcpy.p0.p0.i64(ptr %context, ptr %block, i64 {abi.BLOCK_SIZE}, i1 0)",
        field("%table.field", "%block", Context.PARAMETERS),
        "%table = load ptr, ptr %table.field",
    ]
    for index, kind in enumerate(entry.parameters):
        lines += [
            field(f"%slot.{index}", "%table", 8 * index),
            f"%address.{index} = load ptr, ptr %slot.{index}",
            f"%parameter.{index} = load {kind}, ptr %address.{index}, align 1",
        ]
    return "\n".join(lines)


def _load_axes(name: str, base: str, offset: int) -> str:
    return "\n".join(
        field(f"%{name}.{axis}.field", base, offset + 4 * index)
        + f"\n%{name}.{axis} = load i32, ptr %{name}.{axis}.field"
        for index, axis in enumerate("xyz")
    )


def _call_kernel(entry: Entry) -> str:
    """Run the thread at `%tid.x`, `%tid.y` and `%tid.z`."""
    lines = [
        "%rows = mul i32 %tid.z, %size.y",
        "%line = add i32 %rows, %tid.y",
        "%first = mul i32 %line, %size.x",
        "%rank = add i32 %first, %tid.x",
    ]
    places = {f"tid.{axis}": Context.TID + 4 * index for index, axis in enumerate("xyz")}
    for name, offset in {**places, "rank": Context.RANK}.items():
        lines += [field(f"%{name}.own", "%context", offset), f"store i32 %{name}, ptr %{name}.own"]
    arguments = "".join(f", {kind} %parameter.{i}" for i, kind in enumerate(entry.parameters))
    return "\n".join([*lines, f"call void @{abi.KERNEL}(ptr %context{arguments})"])


def _repeat(axis: str, loop: str, after: str) -> str:
    return f"""%next.{axis} = add nuw nsw i32 %tid.{axis}, 1
  %more.{axis} = icmp ult i32 %next.{axis}, %size.{axis}
  br i1 %more.{axis}, label %{loop}, label %{after}"""


def _with(module: Module, entry: Entry, functions: str, listed: str) -> Module:
    """A copy with `functions`, and the `struct cubinet_cpu_kernel` that has them as `listed`."""
    name, layout = entry.name.encode() + b"\0", entry.layout
    numbers = layout.static_shared, layout.alignment, entry.max_threads, entry.cooperative
    added = [
        functions,
        "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)",
        f"@name = private constant [{len(name)} x i8] c{tokens.quoted(name)}",
        f"@{descriptor_symbol(entry.name)} = hidden constant "
        "{ptr, ptr, ptr, ptr, i32, i32, i32, i32} "
        f"{{ptr @name, {listed}, {', '.join(f'i32 {number:d}' for number in numbers)}}}",
    ]
    module = module.copy()
    module.include(parse("\n".join(added)))
    return module
