"""Turn the front end's marks into calls of the checker.

    call void @cubinet.check.at(i32 7, i32 0)
    %x = load float, ptr %p, align 4

becomes

    %site = add i64 %caller, 3
    call void @cubinet.read4(ptr %p, i64 %site)
    %x = load float, ptr %p, align 4
"""

import itertools

from ...._ir import tokens, types
from ...._ir.module import Function, Instruction, Module, Value
from ...._ir.parser import code, parse
from ...._model import checks
from ...._model.checks import Use
from ..source import KERNEL
from . import helpers
from .helpers import CHECK
from .sites import MARKS, Sites, is_fence, marked

_CALLER = '%":caller"'
_OWN = '%":checker"'
_COPIES = 1  # of `Kind` in accesses.c
_LOCAL_HEADER = 32  # bytes of a `Local` in state.h
_ALIGNMENT = 16  # for arrays, so that a finding does not depend on where they happen to lie
_WORDS = {"i32": 4, "float": 4, "i64": 8, "double": 8}
_WAITS = (  # how the names of their callees start
    *(f"@nvvm.{name}" for name in ("barrier0", "bar.warp", "shfl", "vote", "match")),
    "@cudaCGSynchronize",
)


def insert(module: Module, sites: Sites) -> Module:
    module = module.copy()
    marks = [name for name in module.symbols if name.startswith(MARKS)]
    for name in sorted(sites.functions):
        _Rewriter(module, module.function(name), sites).run()
    for name in marks:
        del module.symbols[name]
    for variable in module.variables:
        if variable.initializer:
            module.symbols[variable.name] = variable._replace(align=max(variable.align, _ALIGNMENT))
    table = sites.table()
    added = [
        helpers.DECLARATIONS,
        *map(helpers.read, (4, 8)),
        f"@cubinet.sites = private constant [{len(table)} x i8] c{tokens.quoted(table)}, align 4",
        *(helpers.index(name) for name in marks if name.startswith(f"@{checks.INDEX}")),
    ]
    module.include(parse("\n".join(added)))
    return module


def _word_size(at: Instruction, kind: str) -> int | None:
    """The bytes of an access that native/check/words.c takes."""
    return None if 0 < at.align < 4 else _WORDS.get(kind)


def _is_short_shuffle(at: Instruction) -> bool:
    """Whether it shuffles 16-bit floats, which is a function of C++."""
    return "__shfl" in at.callee


class _Rewriter:
    def __init__(self, module: Module, function: Function, sites: Sites) -> None:
        self._types, self._function, self._sites = module.types, function, sites
        self._definitions = function.definitions()
        self._names = (f'%":check{number}"' for number in itertools.count())
        self._variables: list[str] = []
        self._scratch: dict[str, str] = {}  # by type: where a store's value is shown
        self._has_locals = False
        self._out: list[Instruction] = []

    def run(self) -> None:
        function = self._function
        for label, block in function.blocks.items():
            self._out = []
            for at, frame, use in marked(block):
                self._rewrite(at, frame, use)
            function.blocks[label] = self._out
        first = [*self._variables, f"{_OWN} = call ptr {CHECK}own()"]
        if function.name == KERNEL:
            first.append(f"call void {CHECK}begin(ptr {_OWN}, ptr @cubinet.sites)")
        else:
            function.parameters.insert(0, Value("i64", _CALLER))
        if self._has_locals:
            first.append(f'%":locals" = call ptr {CHECK}enter()')
            for block in function.blocks.values():
                if block[-1].opcode == "ret":
                    block[-1:-1] = code(f'call void {CHECK}leave(ptr %":locals")')
        count = sum(
            1 for _ in itertools.takewhile(lambda at: at.opcode == "alloca", function.entry)
        )
        function.entry[count:count] = code(*first) if first else []

    def _emit(self, *lines: str) -> None:
        self._out += code(*lines)

    def _site(self, frame: int, callee: str = "") -> Value:
        relative, number = self._sites.of(self._function.name, frame, callee)
        if not relative:
            return Value("i64", str(number))
        self._emit(f"{(name := next(self._names))} = add i64 {_CALLER}, {number}")
        return Value("i64", name)

    def _address(self, value: Value) -> Value:
        if value.type == "ptr":
            return Value("ptr", value.name)
        self._emit(f"{(name := next(self._names))} = addrspacecast {value} to ptr")
        return Value("ptr", name)

    def _variable(self, kind: str) -> str:
        self._variables.append(f"{(name := next(self._names))} = alloca {kind}, align 16")
        return name

    def _rewrite(self, at: Instruction, frame: int, use: int | None) -> None:
        if at.callee.startswith(MARKS):
            self._expand(at, frame)
            return
        if at.opcode == "alloca" and at.element.startswith("["):
            at = at._replace(align=max(at.align, _ALIGNMENT))
        elif at.callee in self._sites.functions:
            at = at._replace(operands=(self._site(frame, at.callee), *at.operands))
        elif at.callee.startswith(_WAITS) or _is_short_shuffle(at):
            self._emit(f"call void {CHECK}wait({self._site(frame)}, i64 {self._mode(at)})")
        elif is_fence(at):
            self._emit(f"call void {CHECK}fence(i64 {int(not at.callee.endswith('.cta'))})")
        elif use is not None:
            self._access(at, frame, Use(use))
        self._out.append(at)

    def _mode(self, wait: Instruction) -> str:
        """A number that tells the kinds of shuffle, vote and match apart."""
        if wait.callee not in ("@nvvm.shfl.sync.i32", "@nvvm.vote.sync"):
            return str(int(wait.callee.startswith("@nvvm.match.all")))
        self._emit(f"{(name := next(self._names))} = zext {wait.operands[1]} to i64")
        return name

    def _expand(self, mark: Instruction, frame: int) -> None:
        if mark.callee[1:] == checks.SPIN:  # `polling` makes a loop with a fence pause
            self._emit('fence syncscope("singlethread") seq_cst')
            return
        name, site = mark.callee[1:], self._site(frame)
        if name in (checks.IDLE, checks.BUSY):
            self._emit(f"call void {CHECK}idle({site}, i64 {int(name == checks.IDLE)})")
            return
        if name == checks.RAISE:
            self._emit(f"call void {CHECK}raise(i64 {mark.operands[1].name}, {site})")
            return
        test = self._definitions.get(mark.operands[1].name)
        data = self._address(test.operands[0]) if test else Value("ptr", "null")
        if name == checks.SHARED:
            self._emit(f"call void {CHECK}shared({data}, {site})")
        elif name == checks.LOCAL:
            size, self._has_locals = int(mark.operands[2].name), True
            # In a structure, so that it does not count towards the limit of local arrays.
            shadow = self._variable(f"{{[{_LOCAL_HEADER + size} x i8]}}")
            self._emit(f"call void {CHECK}local({data}, i64 {size}, ptr {shadow}, {site})")
        else:
            self._out.append(mark._replace(operands=(data, site, *mark.operands[2:])))

    def _access(self, at: Instruction, frame: int, use: Use) -> None:
        operands = at.operands
        if use >= Use.UPDATES:
            address = operands[1 if at.opcode == "store" else 0]
            kind = at.type if at.opcode == "load" else operands[-(at.opcode != "store")].type
            self._emit(
                f"call void {CHECK}access({self._extent(at, address, kind, frame)}, i64 {use:d})"
            )
        elif at.opcode == "load" or at.callee.startswith("@ptx.load."):
            self._load(at, frame)
            if use == Use.POLLS:
                self._emit(f"call void {CHECK}poll({self._address(operands[0])})")
        elif at.opcode == "store" or at.callee.startswith("@ptx.store."):
            self._store(at, frame, moves=use == Use.MOVES)
        elif at.callee.startswith(("@llvm.memcpy", "@llvm.memmove", "@llvm.memset")):
            size, source = operands[2].name, Value("ptr", "null")
            if operands[2].type != "i64":
                self._emit(f"{(size := next(self._names))} = zext {operands[2]} to i64")
            rest = f"i64 {size}, i64 1, {self._site(frame)}"
            if not at.callee.startswith("@llvm.memset"):
                source = self._address(operands[1])
                self._emit(f"call void {CHECK}access({source}, {rest}, i64 {_COPIES})")
            self._emit(f"call void {CHECK}write({self._address(operands[0])}, {rest}, {source})")

    def _load(self, at: Instruction, frame: int) -> None:
        address = at.operands[0]
        if size := _word_size(at, at.type):
            self._emit(
                f"call void {helpers.READ}{size}({self._address(address)}, {self._site(frame)})"
            )
            return
        extent = self._extent(at, address, at.type, frame)
        if at.type.startswith("["):  # a record
            self._emit(f"call void {CHECK}access({extent}, i64 {_COPIES})")
        else:
            self._emit(f"call void {CHECK}read({extent})")

    def _store(self, at: Instruction, frame: int, *, moves: bool) -> None:
        value, address = at.operands if at.opcode == "store" else at.operands[::-1]
        if not moves and (size := _word_size(at, value.type)):
            place = f"{self._address(address)}, {self._site(frame)}"
            bits, wide = next(self._names), next(self._names)
            self._emit(
                f"{bits} = bitcast {value} to i{8 * size}",
                f"{wide} = {'zext' if size == 4 else 'bitcast'} i{8 * size} {bits} to i64",
                f"call void {CHECK}write{size}({place}, i64 {wide}, ptr {_OWN})",
            )
            return
        if value.type not in self._scratch:
            self._scratch[value.type] = self._variable(f"{{{value.type}}}")
        scratch, name = self._scratch[value.type], "move" if moves else "write"
        extent = self._extent(at, address, value.type, frame)
        self._emit(
            f"store {value}, ptr {scratch}", f"call void {CHECK}{name}({extent}, ptr {scratch})"
        )

    def _extent(self, at: Instruction, address: Value, kind: str, frame: int) -> str:
        """The arguments that every access starts with."""
        size, alignment = types.layout(kind, self._types)
        if 0 < at.align < min(alignment, 4):  # LLVM has filled in 4 for i64, where a GPU needs 8
            alignment = at.align
        return f"{self._address(address)}, i64 {size}, i64 {alignment}, {self._site(frame)}"
