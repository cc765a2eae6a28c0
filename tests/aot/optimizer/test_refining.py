"""Wide loops, combined atomics, clamps, remainders and intervals, each on a few lines of IR."""

import pytest

from cubinet._ir.module import Value
from cubinet._ir.parser import parse
from cubinet._ir.workarounds import to_llvm
from cubinet._optimizer.arguments import Argument
from cubinet._optimizer.facts import Facts, Proofs
from cubinet._optimizer.intervals import Intervals
from cubinet._optimizer.passes import clamps, constants, contraction, narrowing, remainders
from cubinet._optimizer.refining import atomics, combining, rows, wide_loops

HEAD = """
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare void @llvm.nvvm.membar.gl()
declare void @llvm.assume(i1)
declare i64 @"cubinet:remainder"(i64, i64, i64)
define void @k(i64* %x, i64 %n, i64* %y, i64 %a, float %f) {
start:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %i = sext i32 %tid to i64
"""
ARRAY = {"kind": "array", "item": {"kind": "int", "size": 8}, "ndim": 1, "written": True}
SMALL = [{"kind": "small", "place": [0]}, {"kind": "small", "place": [1]}, {"kind": "small_grid"}]
DISJOINT = [{"kind": "disjoint", "place": [0]}, {"kind": "disjoint", "place": [1]}]


def kernel(body):
    return parse(f"{HEAD}{body}\nret void\n}}")


def facts(conditions=SMALL, signs=(), fitting=()):
    x, n, y, *_ = kernel("").function("@k").parameters
    arguments = [
        Argument([0], ARRAY, [("data", x), ("extent", n)]),
        Argument([1], ARRAY, [("data", y)]),
    ]
    keys = (frozenset(("@k", name) for name in names) for names in (signs, fitting))
    return Facts("@k", arguments, conditions, Proofs(*keys))


def text(module):
    to_llvm(module).verify()
    return str(module.function("@k"))


def loop(body, first="mul i64 %i, %n", rounds="%n"):
    """A counted loop as the front end writes it. In `body`, %p is `&x[first + k]`."""
    return kernel(f"""%k = alloca i64
        %left = alloca i32
        %rounds = trunc i64 {rounds} to i32
        store i64 0, i64* %k
        store i32 %rounds, i32* %left
        br label %head
        head:
        %count = load i32, i32* %left
        %some = icmp ne i32 %count, 0
        %more = select i1 true, i1 %some, i1 false
        br i1 %more, label %body, label %end
        body:
        %now = load i64, i64* %k
        %next = add i64 %now, 1
        store i64 %next, i64* %k
        %fewer = sub i32 %count, 1
        store i32 %fewer, i32* %left
        %first = {first}
        %at = add i64 %first, %now
        %p = getelementptr i64, i64* %x, i64 %at
        %q = getelementptr i64, i64* %y, i64 0
        %v = load i64, i64* %p
        {body}
        br label %head
        end:""")


def test_a_loop_along_a_row_loads_and_stores_16_bytes():
    module = loop("%w = add i64 %v, 1\nstore i64 %w, i64* %p")
    (walk,) = rows.walks(module, facts())
    assert (walk.width, walk.bounds) == (2, [{"kind": "equals", "place": [0], "axis": 0}])
    wide = text(wide_loops.run(module, facts(), [walk]))
    assert (wide.count("load <2 x i64>"), wide.count("store <2 x i64>")) == (1, 1)


def test_rows_that_start_aligned_need_no_single_rounds_first():
    module = loop("%w = add i64 %v, 1\nstore i64 %w, i64* %p")
    function = wide_loops.run(module, facts(), rows.walks(module, facts())).function("@k")
    # The step of a round is no multiple of 16, and would make the test fail for every row.
    sums = [at for at in function.blocks['%"head:choice"'] if at.opcode == "add"]
    assert sums and all(at.operands[1].is_local for at in sums)


@pytest.mark.parametrize(
    ("module", "conditions", "widened"),
    [
        (loop("store i64 %v, i64* %q"), DISJOINT, True),
        (loop("store i64 %v, i64* %q"), [], False),  # y may lie in the row
        (loop("%r = getelementptr i64, i64* %p, i64 1\nstore i64 %v, i64* %r"), DISJOINT, False),
        (loop("store i64 %v, i64* %q", first="add i64 %i, 0"), DISJOINT, False),  # coalesced
        (loop("store i64 %v, i64* %q", rounds="%i"), DISJOINT, False),  # threads would part
        (loop("store i64 %v, i64* %q", rounds="8"), DISJOINT, False),  # NVVM unrolls it
        (loop("store i64 %v, i64* %q\ncall void @llvm.nvvm.membar.gl()"), DISJOINT, False),
    ],
)
def test_a_loop_is_widened_only_where_that_is_safe_and_pays(module, conditions, widened):
    assert bool(rows.walks(module, facts(SMALL + conditions))) == widened


def atomic(index, before="", after=""):
    return kernel(f"""%source = getelementptr i64, i64* %x, i64 %i
        %v = load i64, i64* %source
        %run = lshr i64 %i, 4
        {before}
        %p = getelementptr i64, i64* %y, i64 {index}
        %old = atomicrmw add i64* %p, i64 %v monotonic
        {after}""")


@pytest.mark.parametrize("index", ["0", "%v", "%run"])
def test_atomics_that_may_agree_are_combined(index):
    found = atomics.find(module := atomic(index), facts())
    assert "atomicrmw" not in text(combining.run(module, facts(), found.chosen))


def test_an_atomic_after_a_loop_of_any_length_is_combined():
    strides = """br label %before
        before:
        br label %head
        head:
        %left = phi i32 [%tid, %before], [%fewer, %head]
        %fewer = sub i32 %left, 1
        %done = icmp eq i32 %fewer, 0
        br i1 %done, label %end, label %head
        end:"""
    assert atomics.find(atomic("0", before=strides), facts()).chosen


LOCK = """br label %spin
spin:
%held = atomicrmw xchg i64* %x, i64 1 monotonic
%busy = icmp ne i64 %held, 0
br i1 %busy, label %spin, label %inside
inside:"""
FIRST = "%is = icmp eq i32 %tid, 0\nbr i1 %is, label %one, label %rest\nrest:\nret void\none:"


@pytest.mark.parametrize(
    ("module", "obstacle"),
    [
        (atomic("%i"), ""),
        (atomic("0", before=FIRST), ""),
        (atomic("0", after="store i64 %old, i64* %source"), "uses the values"),
        (atomic("0", after="call void @llvm.nvvm.membar.gl()"), "may wait"),
        (atomic("0", before=LOCK), "may wait"),
    ],
)
def test_other_atomics_are_left_alone(module, obstacle):
    found = atomics.find(module, facts())
    assert not found.chosen
    assert obstacle in found.obstacle and bool(obstacle) == bool(found.obstacle)


def test_a_clamp_is_narrowed_if_both_sides_fit():
    module = kernel("%less = icmp slt i64 %i, %a\n%least = select i1 %less, i64 %i, i64 %a")
    assert "@cubinet_choose" in text(clamps.run(module, facts(fitting=["%i", "%a"])))
    assert text(clamps.run(module, facts(fitting=["%i"]))) == text(module)


def test_a_remainder_needs_no_division_if_its_operand_is_near():
    module = kernel('%r = call i64 @"cubinet:remainder"(i64 %a, i64 %n, i64 %i)')
    claims, sizes = ['%"r:above"', '%"r:below"'], ["%a", "%n"]
    assert "icmp sge i32" in text(remainders.run(module, facts(signs=claims, fitting=sizes)))
    far = text(remainders.run(module, facts(signs=claims[:1], fitting=sizes)))
    assert "%r = bitcast i64 %i to i64" in far


def test_a_signed_division_is_narrowed_if_its_divisor_is_not_negative():
    module, sizes = kernel("%r = sdiv i64 %a, %n"), ["%a", "%n"]
    assert "sdiv i32" in text(narrowing.run(module, facts(signs=["%n"], fitting=sizes)))
    assert "sdiv i64" in text(narrowing.run(module, facts(signs=["%a"], fitting=sizes)))


def test_a_known_value_replaces_its_parameter_after_products_are_tied_to_their_sums():
    module = kernel("""%g = sitofp i64 %n to float
        %product = fmul float %g, 3.0
        %sum = fsub float %f, %product
        %p = bitcast i64* %y to float*
        store float %sum, float* %p""")
    known = facts([{"kind": "equals", "place": [0], "axis": 0, "value": 3}])
    assert contraction.run(module, facts()) == module
    result = text(constants.run(contraction.run(module, known), known))
    assert "%n = bitcast i64 3 to i64" in result
    assert '@llvm.fmuladd.f32(float %"sum:negated", float %"sum:b", float %f)' in result


@pytest.mark.parametrize(
    ("step", "claim", "proved"),
    [
        ("add i64 %i, 1", "sle i64 %s, %n", True),
        ("add i64 %i, 1", "slt i64 %s, %n", False),
        ("add i64 %i, %n", "slt i64 %s, 2147483648", True),
        ("add i64 %i, %a", "sge i64 %s, %a", False),  # it may wrap around
        ("sub i64 %i, 1", "ult i64 %s, %n", False),
        ("sub i64 %i, %n", "slt i64 %s, 0", True),
        ("mul i64 %n, %n", "slt i64 %s, 2147483648", False),
        ("sub i64 %i, %truth", "sge i64 %s, 0", False),
        ("add i64 %i, %truth", "slt i64 %s, %n", False),
        ("add i64 %i, %truth", "sle i64 %s, %n", True),
    ],
)
def test_intervals_prove_what_follows_from_the_tests_on_the_way(step, claim, proved):
    function = kernel(f"""%small = icmp ult i64 %n, 1073741824
        call void @llvm.assume(i1 %small)
        %some = icmp ne i64 %a, 0
        %truth = zext i1 %some to i64
        %s = {step}
        %claim = icmp {claim}
        %inside = icmp slt i64 %i, %n
        br i1 %inside, label %then, label %else
        else:
        ret void
        then:""").function("@k")
    assert Intervals(function).holds(Value("i1", "%claim"), "%then") == proved
    assert "%n" not in claim or not Intervals(function).holds(Value("i1", "%claim"), "%else")
