"""Writing the body of a built-in, and finding the writer for a name."""

import re
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from .. import abi

Value = Any  # of llvmlite.ir, which has no annotations

I1, I8, I16, I32, I64 = (ir.IntType(width) for width in (1, 8, 16, 32, 64))
F32, F64, POINTER, VOID = ir.FloatType(), ir.DoubleType(), ir.PointerType(), ir.VoidType()


class Body(ir.IRBuilder):  # type: ignore[misc]
    """The builder of one built-in, with the steps that many of them take."""

    @property
    def result_type(self) -> Any:
        return self.function.ftype.return_type

    def invoke_named(self, name: str, result: Any, *arguments: Value) -> Value:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        callee = self.module.globals.get(name) or ir.Function(self.module, signature, name)
        return self.call(callee, arguments)

    def intrinsic(self, name: str, *arguments: Value) -> Value:
        """An LLVM intrinsic that returns the type of its first argument."""
        kind = arguments[0].type
        return self.invoke_named(f"llvm.{name}.{kind.intrinsic_name}", kind, *arguments)

    def runtime(self, name: str, result: Any, *arguments: Value) -> Value:
        """A function of native/cpu, all of whose integers have 64 bits."""
        wide = [self.resize(a, I64) if isinstance(a.type, ir.IntType) else a for a in arguments]
        if isinstance(result, ir.IntType):
            return self.resize(self.invoke_named(f"cubinet_cpu_{name}", I64, *wide), result)
        return self.invoke_named(f"cubinet_cpu_{name}", result, *wide)

    def resize(self, value: Value, kind: Any, signed: bool = True) -> Value:
        if value.type.width > kind.width:
            return self.trunc(value, kind)
        return self.sext(value, kind) if signed else self.zext(value, kind)

    def as_double(self, value: Value) -> Value:
        return self.fpext(value, F64) if value.type == F32 else value

    def pair(self, first: Value, second: Value) -> Value:
        pair = ir.Constant(self.result_type, ir.Undefined)
        return self.insert_value(self.insert_value(pair, first, 0), second, 1)

    def field(self, base: Value, offset: int) -> Value:
        return self.gep(base, [I64(int(offset))], inbounds=True, source_etype=I8)

    def context(self, offset: int, kind: Any = I32) -> Value:
        """A field of the running thread's context."""
        return self.load(self.field(self.invoke_named(abi.GET_CONTEXT, POINTER), offset), typ=kind)


# Takes the body, the groups of its pattern, then the arguments. Returns the result, if any.
Writer = Callable[..., Value]


class Table:
    """Writers, each for the names that match a pattern."""

    def __init__(self) -> None:
        self._writers: list[tuple[re.Pattern[str], Writer]] = []

    def __call__(self, pattern: str) -> Callable[[Writer], Writer]:
        def register(writer: Writer) -> Writer:
            self._writers.append((re.compile(pattern), writer))
            return writer

        return register

    def find(self, name: str) -> Writer | None:
        for pattern, writer in self._writers:
            if found := pattern.fullmatch(name):
                groups = found.groups()
                return lambda body, *arguments: writer(body, *groups, *arguments)
        return None
