"""Tuples, records, enums, None, defaults, pointers and keywords."""

import enum
from collections import namedtuple

import numpy as np
import pytest

from support.devices import everywhere, runs_on, with_a_driver, with_all_arrays
from support.emulation import xoroshiro128p_next

PARTICLE = np.dtype([("id", "i2"), ("mass", "f8"), ("at", "f4", (3,))], align=True)
STATE = np.dtype([("s0", "u8"), ("s1", "u8")], align=True)
Colour = enum.Enum("Colour", {"RED": 1, "BLUE": 7})
Level = enum.IntEnum("Level", {"LOW": -2, "HIGH": 5})

with_records = runs_on(standin="interface numpy", cpu="numpy", gpu="interface numba numpy")


@with_all_arrays
def test_nested_tuples(kernels, device):
    inner, out = device.array(np.array([10.0])), device.array(np.zeros(5))
    kernels.nested[1, 1]((-3, (0.5, (4, -5)), (), 1 + 6j, inner), out)
    assert device.host(out).tolist() == [-3, 0.5, 4, -5, 6]
    assert device.host(inner).tolist() == [11]


@everywhere
def test_a_tuple_must_have_the_compiled_form(kernels, device):
    inner, out = device.array(np.zeros(1)), device.array(np.zeros(5))
    kernels.nested[1, 1]((0, (0.0, namedtuple("Pair", "a b")(8, 9)), (), 0j, inner), out)
    assert device.host(out)[2:4].tolist() == [8, 9]
    for middle in [(0.0, (1,)), (0.0, (1, 2, 3)), (0.0, 1), (0.0, (1, 2.5)), (), 0.0, None]:
        with pytest.raises(TypeError, match="'given"):
            kernels.nested[1, 1]((0, middle, (), 0j, inner), out)
    with pytest.raises(OverflowError, match="given"):
        kernels.nested[1, 1]((0, (0.0, (1, 2**15)), (), 0j, inner), out)


@with_all_arrays
def test_twenty_arrays_each_keep_their_own_shape(kernels, device):
    arrays = tuple(device.array(np.full(size, size, "f4")) for size in range(1, 21))
    out = device.array(np.zeros(20, "f4"))
    kernels.gather[1, 1](arrays, out)
    assert device.host(out).tolist() == list(range(1, 21))


@with_records
def test_a_record_and_an_array_of_records(kernels, device):
    values = np.array([(i, 1.5 * i, (1, 2, 3)) for i in range(6)], PARTICLE)
    by = np.array([(10, 2.0, (0, 0.5, 0))], PARTICLE)[0]
    particles = device.array(values)
    kernels.shift(by, particles[::2])
    values["id"][::2] += 10
    values["mass"][::2] *= 2
    values["at"][::2, 2] += 0.5
    assert (device.host(particles) == values).all()


@everywhere
def test_a_written_record_is_copied_back(kernels, device):
    particles = np.zeros(2, PARTICLE)
    kernels.weigh[1, 1](particles[1])
    assert particles["mass"].tolist() == [0, 2.5]
    particles.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        kernels.weigh[1, 1](particles[0])


@everywhere
def test_case_03_a_record_of_another_layout_is_refused(kernels, device):
    by = np.zeros(1, PARTICLE)[0]
    others = [
        [("id", "i2"), ("mass", "i8"), ("at", "f4", (3,))],
        [("id", "i2"), ("charge", "f8"), ("at", "f4", (3,))],
        [("id", "i2"), ("mass", ">f8"), ("at", "f4", (3,))],
        [("id", "i2"), ("mass", "f8"), ("at", "f4", (4,))],
        [("mass", "f8"), ("id", "i2"), ("at", "f4", (4,))],
        "V32",
    ]
    for dtype in (np.dtype(fields, align=True) for fields in others):
        assert dtype.itemsize == PARTICLE.itemsize
        with pytest.raises(TypeError, match="'particles'"):
            kernels.shift(by, device.array(np.zeros(2, dtype)))
        with pytest.raises(TypeError, match="'particle'"):
            kernels.weigh[1, 1](np.zeros(1, dtype)[0])


@with_records
def test_random_states_advance(kernels, device):
    expected = np.array([(1, 2), (2**63, 12345), (7, 2**64 - 1)], STATE)
    states, out = device.array(expected), device.array(np.zeros(3, "u8"))
    for _ in range(3):
        kernels.draw(states, out)
        assert device.host(out).tolist() == [xoroshiro128p_next(expected, i) for i in range(3)]


@everywhere
def test_enums(kernels, device):
    out = device.array(np.zeros(2, "i8"))
    kernels.choose[1, 1](Colour.BLUE, Level.LOW, out)
    assert device.host(out).tolist() == [7, -2]
    for stranger in (enum.Enum("Shape", {"ROUND": 1}).ROUND, Level.HIGH, "RED", 1.0, None):
        with pytest.raises(TypeError, match="'colour'"):
            kernels.choose[1, 1](stranger, Level.LOW, out)


@everywhere
def test_none_optional_and_default_values(kernels, device):
    out = device.array(np.zeros(3))

    def result(*args, **keywords):
        kernels.options[1, 1](out, *args, **keywords)
        return device.host(out).tolist()

    assert result(None, None) == [-1, 3, 2.5]
    assert result(None, 0.0, 9) == [0, 9, 2.5]
    assert result(count=4, maybe=1.5, nothing=None) == [1.5, 4, 2.5]
    for args in [(0, None), (None, "text"), (None, None, None), (None, None, 3, 9.5)]:
        with pytest.raises(TypeError, match=r"options\(\)"):
            result(*args)


@runs_on(standin="interface", gpu="torch cupy")
def test_raw_pointers(kernels, device):
    target = device.array(np.zeros(16, "i4"))
    kernels.store[1, 1](device.address(target), 0, 42)
    assert device.host(target)[:3].tolist() == [0, 42, 0]
    for address, error in [(-1, OverflowError), (2**64, OverflowError), (8.0, TypeError)]:
        with pytest.raises(error, match="'pointer'"):
            kernels.store[1, 1](address, 0, 42)


@everywhere
def test_arguments_by_keyword(kernels, device):
    x, y = device.array(np.ones(3, "f4")), device.array(np.zeros(3, "f4"))
    kernels.axpy(y=y, a=1.0, x=x)
    kernels.axpy[1, 3](2.0, y=y, x=x)
    kernels.axpy.forall(3)(4.0, x, **{"".join(["y"]): y})
    assert device.host(y).tolist() == [7, 7, 7]


@everywhere
def test_arguments_that_do_not_bind_are_named(kernels, device):
    x = device.array(np.ones(3, "f4"))
    mistakes = [
        ((1.0, x), {}, "'y'"),
        ((1.0, x, x, x), {}, "3.*4|4.*3"),
        ((1.0, x, x), {"z": 1}, "'z'"),
        ((1.0, x, x), {"x": x}, "'x'"),
    ]
    for args, keywords, message in mistakes:
        with pytest.raises(TypeError, match=rf"axpy\(\).*({message})"):
            kernels.axpy(*args, **keywords)


@with_a_driver
def test_a_kernel_with_no_arguments(kernels, device):
    def launches():
        return sum(variant["launches"] for variant in kernels.idle.info()[0]["variants"])

    before = launches()
    assert kernels.idle[2, 32]() is None
    assert launches() == before + 1
