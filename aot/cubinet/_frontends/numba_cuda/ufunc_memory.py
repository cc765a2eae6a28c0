"""What the kernels of ufunc_kernels.py reach memory with. Every offset counts bytes."""

from typing import Any

from llvmlite import ir
from numba.cuda import cgutils, types
from numba.cuda.extending import intrinsic
from numba.cuda.np.arrayobj import make_array, populate_array

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)


def _address(builder: Any, pointer: Any, offset: Any, item: Any) -> Any:
    first = builder.bitcast(pointer, _BYTE.as_pointer())
    return builder.bitcast(builder.gep(first, [offset]), item.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def shifted(typing: Any, pointer: Any, offset: Any, item: Any) -> Any:
    """The address `offset` further on, as a pointer to `item`."""
    kind = item.instance_type

    def code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return _address(builder, args[0], args[1], context.get_data_type(kind))

    return types.CPointer(kind)(pointer, types.int64, item), code


@intrinsic  # type: ignore[untyped-decorator]
def low_bits(typing: Any, pointer: Any, size: Any) -> Any:
    """The address modulo `size`, which is a power of two."""

    def code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.and_(builder.ptrtoint(args[0], _WORD), builder.sub(args[1], _WORD(1)))

    return types.int64(pointer, types.int64), code


def _or_else(builder: Any, pointer: Any, otherwise: Any, read: Any) -> Any:
    """`read()`, unless `pointer` is null."""
    before = builder.block
    with builder.if_then(cgutils.is_not_null(builder, pointer)):
        found, inside = read(), builder.block
    value = builder.phi(found.type)
    value.add_incoming(otherwise, before)
    value.add_incoming(found, inside)
    return value


@intrinsic  # type: ignore[untyped-decorator]
def load(typing: Any, pointer: Any, offset: Any, scalar: Any) -> Any:
    """An element, or `scalar` if the pointer is null. With None for that, it must not be."""
    kind = pointer.dtype

    def code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        def read() -> Any:
            address = _address(builder, args[0], args[1], context.get_data_type(kind))
            return context.unpack_value(builder, kind, address)

        return read() if scalar == types.none else _or_else(builder, args[0], args[2], read)

    return kind(pointer, types.int64, scalar), code


@intrinsic  # type: ignore[untyped-decorator]
def store(typing: Any, pointer: Any, offset: Any, value: Any) -> Any:
    kind = pointer.dtype

    def code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        address = _address(builder, args[0], args[1], context.get_data_type(kind))
        context.pack_value(builder, kind, args[2], address)
        return context.get_dummy_value()

    return types.none(pointer, types.int64, kind), code


class _Lanes:
    """Several elements in the integers of one access, which NVVM keeps whole."""

    def __init__(self, context: Any, builder: Any, kind: Any, count: int) -> None:
        self.builder, self.model = builder, context.data_model_manager[kind]
        self.data = self.model.get_data_type()
        self.is_complex = isinstance(kind, types.Complex)
        self.part = self.data.elements[0] if self.is_complex else self.data
        self.bits = 8 * context.get_abi_sizeof(self.part)
        self.parts = count * (2 if self.is_complex else 1)
        self.size = self.parts * self.bits // 8
        self.unit = ir.IntType(max(self.bits, min(32, 8 * self.size)))
        self.per_unit = self.unit.width // self.bits
        self.type = ir.VectorType(self.unit, self.parts // self.per_unit)

    def packed(self, values: list[Any]) -> Any:
        builder, whole = self.builder, ir.Constant(self.type, ir.Undefined)
        parts = [self.model.as_data(builder, value) for value in values]
        if self.is_complex:
            parts = [builder.extract_value(each, half) for each in parts for half in (0, 1)]
        unit = None
        for position, part in enumerate(parts):
            index, place = divmod(position, self.per_unit)
            bits = builder.zext(builder.bitcast(part, ir.IntType(self.bits)), self.unit)
            if place:
                bits = builder.or_(unit, builder.shl(bits, self.unit(place * self.bits)))
            unit = bits
            if place == self.per_unit - 1:
                whole = builder.insert_element(whole, unit, ir.IntType(32)(index))
        return whole

    def unpacked(self, whole: Any) -> list[Any]:
        builder, parts = self.builder, []
        for position in range(self.parts):
            index, place = divmod(position, self.per_unit)
            unit = builder.extract_element(whole, ir.IntType(32)(index))
            unit = builder.lshr(unit, self.unit(place * self.bits)) if place else unit
            parts.append(builder.bitcast(builder.trunc(unit, ir.IntType(self.bits)), self.part))
        if self.is_complex:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [cgutils.make_anonymous_struct(builder, pair, self.data) for pair in pairs]
        return [self.model.from_data(builder, part) for part in parts]


@intrinsic  # type: ignore[untyped-decorator]
def load_lanes(typing: Any, pointer: Any, offset: Any, scalar: Any, count: Any) -> Any:
    """As `load`, for a tuple of `count` neighbours whose address is a multiple of their size."""
    if not isinstance(count, types.IntegerLiteral):
        return None  # so Numba asks again, with literals
    result = types.UniTuple(pointer.dtype, count.literal_value)

    def code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        lanes = _Lanes(context, builder, result.dtype, result.count)

        def read() -> Any:
            return builder.load(_address(builder, args[0], args[1], lanes.type), align=lanes.size)

        if scalar == types.none:
            whole = read()
        else:
            whole = _or_else(builder, args[0], lanes.packed([args[2]] * result.count), read)
        return context.make_tuple(builder, result, lanes.unpacked(whole))

    return result(pointer, types.int64, scalar, count), code


@intrinsic  # type: ignore[untyped-decorator]
def store_lanes(typing: Any, pointer: Any, offset: Any, values: Any) -> Any:
    given = types.UniTuple(pointer.dtype, len(values))

    def code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        lanes = _Lanes(context, builder, given.dtype, given.count)
        whole = lanes.packed(cgutils.unpack_tuple(builder, args[2], given.count))
        builder.store(whole, _address(builder, args[0], args[1], lanes.type), align=lanes.size)
        return context.get_dummy_value()

    return types.none(pointer, types.int64, given), code


@intrinsic  # type: ignore[untyped-decorator]
def array_at(typing: Any, pointer: Any, offset: Any, shape: Any, strides: Any, like: Any) -> Any:
    """An array of the type `like`."""
    kind = like.instance_type

    def code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        item = context.get_data_type(kind.dtype)
        array = make_array(kind)(context, builder)
        populate_array(
            array,
            data=_address(builder, args[0], args[1], item),
            shape=cgutils.unpack_tuple(builder, args[2], kind.ndim),
            strides=cgutils.unpack_tuple(builder, args[3], kind.ndim),
            itemsize=_WORD(context.get_abi_sizeof(item)),
            meminfo=None,
        )
        return array._getvalue()

    return kind(pointer, types.int64, shape, strides, like), code


@intrinsic  # type: ignore[untyped-decorator]
def or_address_of(typing: Any, pointer: Any, scalar: Any) -> Any:
    """The pointer, or if it is null the address of a copy of `scalar`."""

    def code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        copy = cgutils.alloca_once(builder, context.get_data_type(scalar))
        context.pack_value(builder, scalar, args[1], copy)
        return builder.select(cgutils.is_null(builder, args[0]), copy, args[0])

    return pointer(pointer, scalar), code


@intrinsic  # type: ignore[untyped-decorator]
def relabel(typing: Any, value: Any, like: Any) -> Any:
    """The same value under a type with the same representation: a time and its ticks."""

    def code(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return args[0]

    return like.instance_type(value, like), code
