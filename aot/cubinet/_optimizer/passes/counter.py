"""Choose the form of each counted loop: 32 bits where its bounds are proved to fit.

The front end emits both forms, under a `c_loop` marker. NVVM deletes the one that is not chosen.

    %narrow = call i1 @"cubinet:c_loop"(i64 0, i64 %n, i64 1, i64 0, i64 1)
    %i = call i64 @"cubinet:counter.i64"(i64 0, i64 %n, i64 1, i64 %value)

becomes, if %narrow is proved,

    %narrow = bitcast i1 true to i1
    %i = bitcast i64 %value to i64
"""

from collections.abc import Iterator

from ..._ir.module import Function, Instruction, Module, Value
from ..edits import copy, marker, with_helpers
from ..facts import Facts, Key

# `counter` is its last argument. The prover learns from it what it cannot find by itself: unless
# stop - start overflows, the variable lies between the two. An assumption would be used less than
# a branch that halts, and without `hide` LLVM would fold the branch into the loop's own.
_COUNTER = """
declare {T} @hide.{T}({T}) nounwind willreturn memory(none)

define {T} @"cubinet:counter.{T}"({T} %start, {T} %stop, {T} %step, {T} %given) {{
first:
  %value = call {T} @hide.{T}({T} %given)
  %distance = call {{{T}, i1}} @llvm.ssub.with.overflow.{T}({T} %stop, {T} %start)
  %overflows = extractvalue {{{T}, i1}} %distance, 1
  br i1 %overflows, label %done, label %between
between:
  %rises = icmp sgt {T} %step, 0
  br i1 %rises, label %up, label %down
up:
  %from_below = icmp sge {T} %value, %start
  %below = icmp slt {T} %value, %stop
  %rising = and i1 %from_below, %below
  br i1 %rising, label %done, label %never
down:
  %from_above = icmp sle {T} %value, %start
  %above = icmp sgt {T} %value, %stop
  %falling = and i1 %from_above, %above
  br i1 %falling, label %done, label %never
never:
  call void @halt()
  unreachable
done:
  ret {T} %value
}}
"""

# `c_loop` says whether an `int` gets to stop with no overflow, going in `direction` (1 or -1).
# `span` is stop - start where Numba's count would overflow with it, and we must do the same.
_C_LOOP = """
declare void @halt() noreturn nounwind memory(inaccessiblemem: readwrite)

define i1 @"cubinet:and_fits"(i1 %so_far, i64 %value) {
first:
  %low = icmp sge i64 %value, -2147483648
  %high = icmp sle i64 %value, 2147483647
  %fits = and i1 %low, %high
  %all = and i1 %so_far, %fits
  ret i1 %all
}

define i1 @"cubinet:c_loop"(i64 %start, i64 %stop, i64 %step, i64 %span, i64 %direction) {
first:
  %ahead = mul i64 %step, %direction
  %moves = icmp sgt i64 %ahead, 0
  %last = sub i64 %stop, %direction
  %beyond = add i64 %last, %step
  %a = call i1 @"cubinet:and_fits"(i1 %moves, i64 %start)
  %b = call i1 @"cubinet:and_fits"(i1 %a, i64 %stop)
  %c = call i1 @"cubinet:and_fits"(i1 %b, i64 %step)
  %d = call i1 @"cubinet:and_fits"(i1 %c, i64 %span)
  %e = call i1 @"cubinet:and_fits"(i1 %d, i64 %beyond)
  ret i1 %e
}
"""
MEANINGS = _COUNTER.format(T="i32") + _COUNTER.format(T="i64") + _C_LOOP


def questions(module: Module) -> Iterator[Key]:
    calls = module.instructions("call")
    return ((function.name, at.result) for function, at in calls if marker(at) == "c_loop")


def run(module: Module, facts: Facts) -> Module:
    def expand(function: Function, call: Instruction) -> list[Instruction] | None:
        if marker(call) == "c_loop":
            holds = facts.proofs.not_negative(function, call.value)
            return copy(call.result, Value("i1", "true" if holds else "false"))
        return copy(call.result, call.operands[-1]) if marker(call).startswith("counter.") else None

    return with_helpers(module.rewritten(expand, "call"))
