"""The state of a counted loop, in two forms, of which NVVM deletes the one that is not chosen.

One counts down from Numba's own number of iterations, so that a range which overflows is as under
the JIT. Where the bounds are proved to fit, the other does the same in 32 bits. Both count, and do
not compare with `stop`, because NVVM then unrolls a grid-stride loop too.
"""

from collections.abc import Iterator

from ..code import Code, Edits, copy
from ..prover import Proofs, Question

# `counter` is its last argument. The prover learns from it what it cannot find by itself: unless
# stop - start overflows, the variable lies between the two. An assumption would be used less than
# a branch that halts, and without `hide` LLVM would fold the branch into the loop's own.
_COUNTER = """
declare {T} @hide.{T}({T}) nounwind willreturn memory(none)

define {T} @"cubinet:counter.{T}"({T} %start, {T} %stop, {T} %step, {T} %given) {{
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
  %low = icmp sge i64 %value, -2147483648
  %high = icmp sle i64 %value, 2147483647
  %fits = and i1 %low, %high
  %all = and i1 %so_far, %fits
  ret i1 %all
}

define i1 @"cubinet:c_loop"(i64 %start, i64 %stop, i64 %step, i64 %span, i64 %direction) {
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


def questions(code: Code) -> Iterator[Question]:
    return ((call, call.result) for call, _ in code.markers("c_loop"))


def expand(code: Code, proofs: Proofs, edits: Edits) -> None:
    for call, result in questions(code):
        answer = "true" if proofs.holds(call, result) else "false"
        edits.instructions[call] = [copy(result, "i1", answer)]
    for kind in ("i32", "i64"):
        for call, (*_, value) in code.markers(f"counter.{kind}"):
            edits.instructions[call] = [copy(call.result, kind, value)]
