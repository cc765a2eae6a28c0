"""Turn the front end's marks into calls of the checker.

    call void @cubinet.check.at(i32 7, i32 0)
    %x = load float, ptr %p, align 4

becomes

    %site = add i64 %caller, 3
    call void @cubinet_cpu_check_load.4.4(ptr %p, i64 %site)
    %x = load float, ptr %p, align 4
"""

import itertools

from ...._ir import tokens, types
from ...._ir.module import Function, Instruction, Module, Value
from ...._ir.parser import code, parse
from ...._model import checks
from ...._model.checks import Use
from ..source import KERNEL
from . import helpers, words
from .helpers import CHECK
from .sites import MARKS, Sites, is_fence, marked
from .words import Word

_CALLER = '%":caller"'
_COPIES = 1  # of `Kind` in accesses.c
_LOCAL_HEADER = 32  # bytes of a `Local` in state.h
_ALIGNMENT = 16  # for arrays, so that a finding does not depend on where they happen to lie
_NUMBERS = ("i32", "float", "i64", "double")
_WAITS = (  # how the names of their callees start
    *(f"@nvvm.{name}" for name in ("barrier0", "bar.warp", "shfl", "vote", "match")),
    "@cudaCGSynchronize",
)


def insert(module: Module, sites: Sites) -> Module:
    module = module.copy()
    marks = [name for name in module.symbols if name.startswith(MARKS)]
    used: set[Word] = set()
    for name in sorted(sites.functions):
        _Rewriter(module, module.function(name), sites, used).run()
    for name in marks:
        del module.symbols[name]
    for variable in module.variables:
        if variable.initializer:
            module.symbols[variable.name] = variable._replace(align=max(variable.align, _ALIGNMENT))
    table = sites.table()
    added = [
        helpers.DECLARATIONS,
        words.declarations(used),
        f"@cubinet.sites = private constant [{len(table)} x i8] c{tokens.quoted(table)}, align 4",
        *(helpers.index(name) for name in marks if name.startswith(f"@{checks.INDEX}")),
    ]
    module.include(parse("\n".join(added)))
    return module


def _is_short_shuffle(at: Instruction) -> bool:
    """Whether it shuffles 16-bit floats, which is a function of C++."""
    return "__shfl" in at.callee


class _Rewriter:
    def __init__(self, module: Module, function: Function, sites: Sites, used: set[Word]) -> None:
        self._types, self._function, self._sites = module.types, function, sites
        self._used = used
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
            steps = list(marked(block))
            for position, (at, frame, use) in enumerate(steps):
                if kind := self._pair_at(steps[position : position + 3]):
                    self._load(at, kind, frame)
                    steps[position + 2], use = (*steps[position + 2][:2], None), None
                self._rewrite(at, frame, use)
            function.blocks[label] = self._out
        first = [*self._variables]
        if function.name == KERNEL:
            first.append(f"call void {words.BEGIN}(ptr @cubinet.sites)")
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

    def _pair_at(self, steps: list[tuple[Instruction, int, int | None]]) -> str | None:
        """The type of a complex number, if these load its two parts. It is stored whole, so one
        check of the whole keeps the shadow at one cell for each element.
        """
        if len(steps) < 3 or steps[0][1:] != steps[2][1:] or steps[0][2] != Use.PLAIN:
            return None
        first, between, second = (at for at, _, _ in steps)
        if not first.opcode == second.opcode == "load" or between.opcode != "getelementptr":
            return None
        kind, whole = f"{{{first.type}, {first.type}}}", between.operands[0].name
        for index, load in enumerate((first, second)):
            field = self._definitions.get(load.operands[0].name)
            if not field or (field.opcode, field.element) != ("getelementptr", kind):
                return None
            if [each.name for each in field.operands] != [whole, "0", str(index)]:
                return None
        return kind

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
            self._load(at, at.type, frame)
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

    def _load(self, at: Instruction, kind: str, frame: int) -> None:
        address = at.operands[0]
        if word := self._word(at, kind):
            place = f"{self._address(address)}, {self._site(frame)}"
            self._emit(f"call void {words.READ}{word}({place})")
            return
        extent = self._extent(at, address, kind, frame)
        if kind.startswith("["):  # a record
            self._emit(f"call void {CHECK}access({extent}, i64 {_COPIES})")
        else:
            self._emit(f"call void {CHECK}read({extent})")

    def _store(self, at: Instruction, frame: int, *, moves: bool) -> None:
        value, address = at.operands if at.opcode == "store" else at.operands[::-1]
        if not moves and (word := self._word(at, value.type)):
            place = f"{self._address(address)}, {self._site(frame)}"
            shown = self._bits(value, word.size) if word.is_common else self._copy(value)
            self._emit(f"call void {words.WRITE}{word}({place}, {shown})")
            return
        extent, name = self._extent(at, address, value.type, frame), "move" if moves else "write"
        self._emit(f"call void {CHECK}{name}({extent}, {self._copy(value)})")

    def _bits(self, value: Value, size: int) -> Value:
        kind, bits, wide = f"i{8 * size}", next(self._names), next(self._names)
        self._emit(
            f"{bits} = bitcast {value} to {kind}"
            if value.type in _NUMBERS
            else f"{bits} = load {kind}, {self._copy(value)}",
            f"{wide} = {'zext' if size == 4 else 'bitcast'} {kind} {bits} to i64",
        )
        return Value("i64", wide)

    def _copy(self, value: Value) -> Value:
        """The address of a variable that holds it."""
        if value.type not in self._scratch:
            self._scratch[value.type] = self._variable(f"{{{value.type}}}")
        self._emit(f"store {value}, ptr {self._scratch[value.type]}")
        return Value("ptr", self._scratch[value.type])

    def _word(self, at: Instruction, kind: str) -> Word | None:
        word = Word(*self._layout(at, kind))
        if word.size not in words.SIZES or kind.startswith("["):
            return None
        self._used.add(word)
        return word

    def _layout(self, at: Instruction, kind: str) -> tuple[int, int]:
        size, alignment = types.layout(kind, self._types)
        if 0 < at.align < min(alignment, 4):  # LLVM has filled in 4 for i64, where a GPU needs 8
            alignment = at.align
        return size, alignment

    def _extent(self, at: Instruction, address: Value, kind: str, frame: int) -> str:
        """The arguments that every access starts with."""
        size, alignment = self._layout(at, kind)
        return f"{self._address(address)}, i64 {size}, i64 {alignment}, {self._site(frame)}"
