"""The checks of *words*, which have 1, 2, 4, 8 or 16 bytes, as functions for LLVM to inline.

Most often, the kernel only reads the array, or no other thread has touched the element since the
launch or the last grid sync. These note such an access as native/check/accesses.c would, and call
the checker for any other. native/check/words.c asserts the offsets and constants below.
"""

from typing import NamedTuple

from ...._ir.module import Module
from ...._ir.parser import parse
from .helpers import CHECK

BEGIN, READ, WRITE = (f"{CHECK}{name}" for name in ("thread", "load.", "store."))
SIZES = 1, 2, 4, 8, 16

_MOST_INLINED = 64  # with more accesses, a kernel would take too long to compile

_STAMP, _GRID_FLOOR, _IN_ORDER, _RECENT = 0, 8, 24, 32  # offsets in a `Checker`
_FREE_WORDS, _INLINE_WORDS, _WRITTEN, _MARKS = 8, 48, 88, 96  # and in a `Region`
_PLANES = {"write": 104, "read": 120, "second": 128}
_RECENT_COUNT, _OVERWROTE, _RANK = 512, 1 << 15, 1 << 16
_SEEN_CELL, _STORED, _PAGE_SHIFT = 1, 3, 10

_CALLEES = f"""
declare i64 @llvm.fshr.i64(i64, i64, i64)
declare i1 @llvm.expect.i1(i1, i1)
declare ptr {CHECK}own() nounwind willreturn speculatable memory(none)
declare void {CHECK}begin(ptr)
declare void {CHECK}read(ptr, i64, i64, i64)
declare void {CHECK}write(ptr, i64, i64, i64, ptr)
declare void {CHECK}read4(ptr, i64, ptr)
declare void {CHECK}read8(ptr, i64, ptr)
declare void {CHECK}write4(ptr, i64, i64)
declare void {CHECK}write8(ptr, i64, i64)
"""


class Word(NamedTuple):
    size: int
    alignment: int

    def __str__(self) -> str:
        return f"{self.size}.{self.alignment}"

    @property
    def shift(self) -> int:
        return self.size.bit_length() - 1

    @property
    def is_common(self) -> bool:
        """Whether words.c takes it. A store then passes its bits, and else their address."""
        return self.size == self.alignment and self.size in (4, 8)

    @property
    def value_type(self) -> str:
        return "i64" if self.is_common else "ptr"


def declarations(words: set[Word]) -> str:
    lines = [f"declare void {BEGIN}(ptr)"]
    for word in sorted(words):
        lines += [
            f"declare void {READ}{word}(ptr, i64)",
            f"declare void {WRITE}{word}(ptr, i64, {word.value_type})",
        ]
    return "\n".join(lines)


def define(module: Module) -> Module:
    """This comes last, so that no other step sees into them or changes their attributes."""
    calls = [at.callee for _, at in module.instructions("call")]
    calls = [callee for callee in calls if callee.startswith((READ, WRITE))]
    inlining = "alwaysinline" if len(calls) <= _MOST_INLINED else "noinline"
    words = []
    for name in sorted(set(calls)):
        word = Word(*map(int, name.split(".")[1:]))
        words.append((_read if name.startswith(READ) else _write)(word, inlining))
    module = module.copy()
    module.symbols.update(parse("\n".join([_CALLEES, _begin(), *words])).symbols)
    return module


def _begin() -> str:
    """The start of a thread. One that follows another in order only has the next rank."""
    return f"""
define internal void {BEGIN}(ptr %sites) nounwind alwaysinline {{
start:
  %own = call ptr {CHECK}own()
  {_load("in_order", "i8", "%own", _IN_ORDER)}
  {_require("follows", "icmp ne i8 %in_order, 0")}
  {_load("stamp", "i64", "%own", _STAMP)}
  %next = add i64 %stamp, {_RANK}
  store i64 %next, ptr %stamp.field
  ret void
call:
  call void {CHECK}begin(ptr %sites)
  ret void
}}"""


def _read(word: Word, inlining: str) -> str:
    rest = f"read(ptr %address, i64 {word.size}, i64 {word.alignment}, i64 %site)"
    if word.is_common:
        rest = f"read{word.size}(ptr %address, i64 %site, ptr %region)"
    parameters = "ptr %address, i64 %site, ptr %own, ptr %region, i64 %cell"
    return f"""
define internal void {READ}{word}(ptr %address, i64 %site) nounwind alwaysinline {{
start:
  %own = call ptr {CHECK}own()
  {_locate(word)}
  {_load("free_words", "i64", "%region", _FREE_WORDS + 8 * word.shift)}
  %is_free = icmp ult i64 %cell, %free_words
  br i1 %is_free, label %done, label %shadowed
shadowed:
  call void @cubinet.read{word}({parameters})
  br label %done
done:
  ret void
}}

define internal void @cubinet.read{word}({parameters}) nounwind {inlining} {{
start:
  {_require_no_write(word)}
  {_load("written", "ptr", "%region", _WRITTEN)}
  {_require("has_value", "icmp eq ptr %written, null")}
  {_load_stamp("read")}
  {_require("unread", "icmp ult i64 %read, %floor")}
  {_load("stamp", "i64", "%own", _STAMP)}
  {_mark(_SEEN_CELL)}
  %noted = or i64 %stamp, %site
  store i64 %noted, ptr %read.place
  {_ending(rest)}
}}"""


def _write(word: Word, inlining: str) -> str:
    """The thread itself may have read the element, as in `y[i] += x[i]`."""
    bits, parameters = f"i{8 * word.size}", f"ptr %address, i64 %site, {word.value_type} %value"
    new = f"load {bits}, ptr %value, align 1"
    rest = f"write(ptr %address, i64 {word.size}, i64 {word.alignment}, i64 %site, ptr %value)"
    if word.is_common:
        new = f"{'trunc' if word.size == 4 else 'bitcast'} i64 %value to {bits}"
        rest = f"write{word.size}({parameters})"
    return f"""
define internal void {WRITE}{word}({parameters}) nounwind alwaysinline {{
start:
  %own = call ptr {CHECK}own()
  call void @cubinet.write{word}({parameters}, ptr %own)
  ret void
}}

define internal void @cubinet.write{word}({parameters}, ptr %own) nounwind {inlining} {{
start:
  {_locate(word)}
  {_require_no_write(word)}
  {_load("stamp", "i64", "%own", _STAMP)}
  {_load_stamp("read")}
  %unread = icmp ult i64 %read, %floor
  br i1 %unread, label %sound, label %seen
seen:
  %apart = xor i64 %read, %stamp
  {_require("by_itself", f"icmp ult i64 %apart, {_OVERWROTE}")}
  {_load_stamp("second")}
  {_require("alone", "icmp ult i64 %second, %floor")}
  %old = load {bits}, ptr %address, align 1
  %new = {new}
  %same = icmp eq {bits} %old, %new
  %flagged = or i64 %site, {_OVERWROTE}
  %chosen = select i1 %same, i64 %site, i64 %flagged
  br label %sound
sound:
  %low = phi i64 [%site, %no_write], [%chosen, %alone]
  {_load("written", "ptr", "%region", _WRITTEN)}
  {_mark(_STORED)}
  %noted = or i64 %stamp, %low
  store i64 %noted, ptr %write.place
  %had_value = icmp eq ptr %written, null
  br i1 %had_value, label %done, label %fill
fill:
  %bytes = getelementptr {bits}, ptr %written, i64 %cell
  store {bits} {int.from_bytes([1] * word.size)}, ptr %bytes, align 1
  {_ending(rest)}
}}"""


def _ending(rest: str) -> str:
    """The end of a check. Where a `_require` fails, it leaves the access to this call."""
    return f"""br label %done
call:
  call void {CHECK}{rest}
  br label %done
done:
  ret void"""


def _locate(word: Word) -> str:
    """The `%region` that the site has met last, and the `%cell` in it, which is huge if the
    address is misaligned. So one comparison tests that and both bounds.
    """
    return f"""%number = and i64 %site, {_RECENT_COUNT - 1}
  %entry = getelementptr ptr, ptr %own, i64 %number
  {_load("region", "ptr", "%entry", _RECENT)}
  %first = load i64, ptr %region
  %integer = ptrtoint ptr %address to i64
  %offset = sub i64 %integer, %first
  %cell = call i64 @llvm.fshr.i64(i64 %offset, i64 %offset, i64 {word.shift})"""


def _require_no_write(word: Word) -> str:
    return f"""{_load("words", "i64", "%region", _INLINE_WORDS + 8 * word.shift)}
  {_require("inside", "icmp ult i64 %cell, %words")}
  {_load("floor", "i64", "%own", _GRID_FLOOR)}
  {_load_stamp("write")}
  {_require("no_write", "icmp ult i64 %write, %floor")}"""


def _mark(marks: int) -> str:
    """As `mark` in state.h."""
    return f"""{_load("marks", "ptr", "%region", _MARKS)}
  %on_trial = icmp ne ptr %marks, null
  br i1 %on_trial, label %trial, label %marked
trial:
  %page.number = lshr i64 %cell, {_PAGE_SHIFT}
  %page.place = getelementptr ptr, ptr %marks, i64 %page.number
  %page = load ptr, ptr %page.place
  {_require("saved", "icmp ne ptr %page, null")}
  %within = and i64 %cell, {(1 << _PAGE_SHIFT) - 1}
  %word.number = lshr i64 %within, 5
  %word.place = getelementptr i64, ptr %page, i64 %word.number
  %word = load i64, ptr %word.place
  %twice = shl i64 %cell, 1
  %position = and i64 %twice, 63
  %bits = shl i64 {marks}, %position
  %joined = or i64 %word, %bits
  store i64 %joined, ptr %word.place
  br label %marked
marked:"""


def _load(name: str, kind: str, base: str, offset: int) -> str:
    return f"""%{name}.field = getelementptr i8, ptr {base}, i64 {offset}
  %{name} = load {kind}, ptr %{name}.field"""


def _load_stamp(plane: str) -> str:
    return f"""{_load(f"{plane}.plane", "ptr", "%region", _PLANES[plane])}
  %{plane}.place = getelementptr i64, ptr %{plane}.plane, i64 %cell
  %{plane} = load i64, ptr %{plane}.place"""


def _require(label: str, test: str) -> str:
    """Go on at `label` if the test holds, as it mostly does, and else at `call`."""
    return f"""%{label}.test = {test}
  %{label}.likely = call i1 @llvm.expect.i1(i1 %{label}.test, i1 true)
  br i1 %{label}.likely, label %{label}, label %call
{label}:"""
