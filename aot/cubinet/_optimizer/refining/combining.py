"""Make one atomic for the threads of a warp that have the same address. `atomics` chooses them.

    %unused = atomicrmw add i64* %address, i64 %value monotonic

becomes

    call void @cubinet_combine0(i64* %address, i64 %value)

That function works among the threads that happen to arrive together, so it never waits for another:

1. If fewer than `_LEAST` have the first one's address, each makes its own atomic. This costs a
   shuffle and a vote.
2. Otherwise they form groups by address, until all have one or a group has a single thread.
3. Each group is a list from lane to lane. A thread adds the value of its successor and takes over
   that one's successor, so after five rounds at most the first has the total, and makes the atomic.

The two warp barriers keep that atomic in order with the other threads' own accesses. Groups are
found without `match`, which GPUs before Volta lack.
"""

from ..._ir.module import Function, Instruction, Module, Value
from ..._ir.parser import parse
from ..facts import Facts
from . import atomics

_LEAST = 4

_DECLARATIONS = """
declare {i32, i1} @llvm.nvvm.shfl.sync.i32(i32, i32, i32, i32, i32)
declare {i32, i1} @llvm.nvvm.vote.sync(i32, i32, i1)
declare void @llvm.nvvm.bar.warp.sync(i32)
declare i32 @llvm.nvvm.read.ptx.sreg.laneid()
declare i32 @llvm.ctpop.i32(i32)
declare i32 @llvm.cttz.i32(i32, i1)
"""

_COMBINE = """
define internal void {name}({P} %address, {T} %value) alwaysinline {{
start:
  %mask = call i32 asm sideeffect "activemask.b32 $0;", "=r"()
  %key = ptrtoint {P} %address to i64
  %low = trunc i64 %key to i32
  %first = call i32 @llvm.cttz.i32(i32 %mask, i1 true)
  {sample = shuffle i32 %low from %first}
  %alike = icmp eq i32 %sample, %low
  {similar = ballot %alike}
  %count = call i32 @llvm.ctpop.i32(i32 %similar)
  %many = icmp uge i32 %count, {least}
  br i1 %many, label %together, label %alone
alone:
  {own}
  ret void
together:
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  %bit = shl i32 1, %lane
  br label %grouping
grouping:
  %left = phi i32 [%mask, %together], [%rest, %grouping]
  %known = phi i32 [%bit, %together], [%peers, %grouping]
  %leader = call i32 @llvm.cttz.i32(i32 %left, i1 true)
  {wanted = shuffle i64 %key from %leader}
  %belongs = icmp eq i64 %wanted, %key
  {group = ballot %belongs}
  %peers = select i1 %belongs, i32 %group, i32 %known
  %rest = xor i32 %left, %group
  %size = call i32 @llvm.ctpop.i32(i32 %group)
  %pays = icmp ugt i32 %size, 1
  %some = icmp ne i32 %rest, 0
  %more = and i1 %pays, %some
  br i1 %more, label %grouping, label %listing
listing:
  %lower = sub i32 %bit, 1
  %before = and i32 %peers, %lower
  %upto = or i32 %before, %bit
  %after = xor i32 %peers, %upto
  %successor = call i32 @llvm.cttz.i32(i32 %after, i1 false)
  br label %adding
adding:
  %so_far = phi {T} [%value, %listing], [%total, %adding]
  %next = phi i32 [%successor, %listing], [%further, %adding]
  %linked = icmp ult i32 %next, 32
  %source = select i1 %linked, i32 %next, i32 %lane
  {other = shuffle {T} %so_far from %source}
  {further = shuffle i32 %next from %source}
  {operation}
  %total = select i1 %linked, {T} %both, {T} %so_far
  %open = icmp ult i32 %further, 32
  {unfinished = ballot %open}
  %again = icmp ne i32 %unfinished, 0
  br i1 %again, label %adding, label %added
added:
  call void @llvm.nvvm.bar.warp.sync(i32 %mask)
  %leads = icmp eq i32 %before, 0
  br i1 %leads, label %update, label %done
update:
  {joint}
  br label %done
done:
  call void @llvm.nvvm.bar.warp.sync(i32 %mask)
  ret void
}}
"""

_EXTREMES = {"max": "sgt", "min": "slt", "umax": "ugt", "umin": "ult"}
_SUMS = {"sub": "add", "fsub": "fadd"}  # what is to be taken away adds up


def run(module: Module, facts: Facts, chosen: list[Instruction]) -> Module:
    helpers: dict[tuple[str, ...], Function] = {}

    def combine(function: Function, at: Instruction) -> list[Instruction] | None:
        if function.name != facts.entry or at not in chosen:
            return None
        key = at.callee, *at.flags, *at.trailer, *(operand.type for operand in at.operands)
        if key not in helpers:
            name = f"@cubinet_combine{len(helpers)}"
            helpers[key] = _helper(name, at, atomics.operation_of(at, module))
        call = Instruction("", "call", "void", at.operands, callee=helpers[key].name)
        # Numba may still store the result, in a variable that nothing reads.
        return [call, Instruction(at.result, "bitcast", at.type, at.operands[1:])]

    result = module.rewritten(combine, "atomicrmw", "call")
    result.symbols |= {helper.name: helper for helper in helpers.values()}
    result.include(parse(_DECLARATIONS))
    return result


def _helper(name: str, at: Instruction, operation: str) -> Function:
    pointer, kind = at.operands[0].type, at.type

    def atomic(result: str, value: str) -> Instruction:
        operands = Value(pointer, "%address"), Value(kind, value)
        return at._replace(result=result, operands=operands, metadata=())

    both = f"%both = {_SUMS.get(operation, operation)} {kind} %so_far, %other"
    if operation in _EXTREMES:
        both = (
            f"%wins = icmp {_EXTREMES[operation]} {kind} %so_far, %other\n"
            f"%both = select i1 %wins, {kind} %so_far, {kind} %other"
        )
    lines = (_expanded(line.replace("{T}", kind)) for line in _COMBINE.split("\n"))
    own, joint = atomic("%own", "%value"), atomic("%joint", "%total")
    text = "\n".join(lines).format(
        name=name, P=pointer, least=_LEAST, operation=both, own=own, joint=joint
    )
    return parse(text).function(name)


def _expanded(line: str) -> str:
    """The IR for `{x = ballot %test}` and `{x = shuffle TYPE %value from %lane}`."""
    words = line.strip("{} ").split()
    if words[2:3] == ["ballot"]:
        return _paired(words[0], f"@llvm.nvvm.vote.sync(i32 %mask, i32 3, i1 {words[3]})")
    if words[2:3] != ["shuffle"]:
        return line
    name, _, _, kind, value, _, lane = words

    def word(part: str) -> str:
        call = f"@llvm.nvvm.shfl.sync.i32(i32 %mask, i32 0, i32 %{name}.{part}, i32 {lane}, i32 31)"
        return _paired(f"{name}.{part}.moved", call)

    if kind in ("i32", "float"):
        lines = [f"%@.bits = bitcast {kind} {value} to i32", word("bits")]
        lines.append(f"%@ = bitcast i32 %@.bits.moved to {kind}")
    else:
        lines = [
            f"%@.bits = bitcast {kind} {value} to i64",
            "%@.top = lshr i64 %@.bits, 32",
            "%@.low = trunc i64 %@.bits to i32",
            "%@.high = trunc i64 %@.top to i32",
            word("low"),
            word("high"),
            "%@.0 = zext i32 %@.low.moved to i64",
            "%@.1 = zext i32 %@.high.moved to i64",
            "%@.2 = shl i64 %@.1, 32",
            "%@.3 = or i64 %@.0, %@.2",
            f"%@ = bitcast i64 %@.3 to {kind}",
        ]
    return "\n".join(lines).replace("%@", f"%{name}")


def _paired(name: str, call: str) -> str:
    pair = "{{i32, i1}}"
    return f"%{name}.pair = call {pair} {call}\n%{name} = extractvalue {pair} %{name}.pair, 0"
