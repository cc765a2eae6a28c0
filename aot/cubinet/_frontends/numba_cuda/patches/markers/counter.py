"""The state of a counted loop, in two forms, of which NVVM deletes the one that is not chosen.

One counts down from Numba's own number of iterations, so that a range which overflows is as under
the JIT. Where the bounds are proved to fit, the other does the same in 32 bits. Both count, and do
not compare with `stop`, because NVVM then unrolls a grid-stride loop too.
"""

from llvmlite import ir
from numba.cuda import cgutils

from ....._model.markers import KEEP
from .calls import I1, I32, I64, mark

_FIELDS = ("value", "left", "start", "stop", "step", "value32", "left32", "narrow")


class Counter:
    """Numba's iterators hold a pointer to their index, which is the first field of this."""

    def __init__(self, builder: ir.IRBuilder, index: ir.Value) -> None:
        self.index = index
        self._builder = builder
        self._kind = index.type.pointee
        self._cell = builder.bitcast(index, _layout(self._kind).as_pointer())

    @classmethod
    def create(
        cls, builder: ir.IRBuilder, start: ir.Value, stop: ir.Value, step: ir.Value, count: ir.Value
    ) -> "Counter":
        bounds = [builder.sext(bound, I64) for bound in (start, stop, step)]
        span = builder.sub(bounds[1], bounds[0], KEEP) if start.type == I32 else I64(0)
        rises, falls = (mark(builder, "c_loop", I1, [*bounds, span, I64(way)]) for way in (1, -1))
        low = [builder.trunc(bound, I32) for bound in (start, stop, step)]
        upward = _count(builder, low[0], low[1], low[2])
        downward = _count(builder, low[1], low[0], builder.neg(low[2]))
        count32 = builder.select(falls, downward, upward)
        fields = [start, count, start, stop, step, low[0], count32, builder.or_(rises, falls)]
        state = cgutils.make_anonymous_struct(builder, fields, _layout(start.type))
        cell = cgutils.alloca_once_value(builder, state)
        return cls(builder, builder.bitcast(cell, start.type.as_pointer()))

    def place(self, field: str) -> ir.Value:
        return cgutils.gep_inbounds(self._builder, self._cell, 0, _FIELDS.index(field))

    def __getitem__(self, field: str) -> ir.Value:
        return self._builder.load(self.place(field))

    def running(self) -> ir.Value:
        builder = self._builder
        if (known := getattr(builder, "counters_running", None)) is not None:
            return I1(known)
        wide = builder.icmp_signed(">", self["left"], self._kind(0), KEEP)
        return builder.select(
            self["narrow"], builder.icmp_unsigned("!=", self["left32"], I32(0)), wide
        )

    def take(self) -> ir.Value:
        """The next value of a counter that is running."""
        builder, kind = self._builder, self._kind
        value, value32, step = self["value"], self["value32"], self["step"]
        following = {
            "value": builder.add(value, step, KEEP),
            "left": builder.sub(self["left"], kind(1), KEEP, flags=["nsw"]),
            "left32": builder.sub(self["left32"], I32(1)),
            "value32": builder.add(value32, builder.trunc(step, I32), KEEP, flags=["nsw"]),
        }
        for field, new in following.items():
            builder.store(new, self.place(field))
        value = builder.select(self["narrow"], builder.sext(value32, kind), value)
        return mark(builder, f"counter.{kind}", kind, [self["start"], self["stop"], step, value])


def _layout(kind: ir.Type) -> ir.Type:
    return ir.LiteralStructType([kind] * 5 + [I32, I32, I1])


def _count(builder: ir.IRBuilder, low: ir.Value, high: ir.Value, step: ir.Value) -> ir.Value:
    """The length of range(low, high, step). It serves only if step > 0, but is always computed."""
    divisor = builder.select(builder.icmp_unsigned("==", step, I32(0)), I32(1), step)
    count = builder.add(builder.udiv(builder.sub(builder.sub(high, low), I32(1)), divisor), I32(1))
    return builder.select(builder.icmp_signed("<", low, high), count, I32(0))
