"""Each pass, and the prover, on a few lines of IR."""

import subprocess
import sys
from dataclasses import replace

import pytest

from cubinet._ir.parser import parse
from cubinet._ir.workarounds import to_llvm
from cubinet._optimizer import conditions, passes
from cubinet._optimizer.arguments import Argument
from cubinet._optimizer.assumptions import assumptions
from cubinet._optimizer.facts import Facts, Proofs
from cubinet._optimizer.prover import Prover, _cut_blocks

HEAD = """
declare i64 @"cubinet:wrap"(i64, i64)
declare i64 @"cubinet:offset"(i64, i64, i64)
declare i64 @"cubinet:counter.i64"(i64, i64, i64, i64)
declare i1 @"cubinet:c_loop"(i64, i64, i64, i64, i64)
declare void @llvm.nvvm.barrier0()
declare void @llvm.nvvm.membar.gl()
define void @k(float* %x, i64 %n, i64 %stride, float* %y, i64 %a) {
"""
FLOAT = {"kind": "float", "size": 4, "alignment": 4}
ARRAY = {"kind": "array", "item": FLOAT, "ndim": 1, "layout": "A", "written": False}
SMALL = [{"kind": "small", "place": [0]}, {"kind": "small", "place": [1]}, {"kind": "small_grid"}]


def kernel(body, rest=""):
    return parse(f"{rest}\n{HEAD}{body}\nret void\n}}")


def facts(conditions=(), proved="", **more):
    """`proved` names the values that are not negative and fit."""
    x, n, stride, y, _ = kernel("").function("@k").parameters
    arguments = [
        Argument([0], ARRAY, [("data", x), ("extent", n), ("stride", stride)]),
        Argument([1], ARRAY | {"written": True}, [("data", y)]),
    ]
    keys = frozenset(("@k", name) for name in proved.split())
    return Facts("@k", arguments, conditions, Proofs(keys, keys), **more)


def run(step, body, given, rest=""):
    """The module after the pass, which must be valid and leave its input alone."""
    module = kernel(body, rest)
    result = step.run(module, given)
    assert module == kernel(body, rest)
    to_llvm(result).verify()
    return result


def lines(step, body, given):
    return [str(at) for at in run(step, body, given).function("@k").instructions[:-1]]


def parameters(step, body, given):
    return [str(each) for each in run(step, body, given).function("@k").parameters]


def test_every_promise_against_overflow_is_withdrawn():
    body = '%p = mul nsw i64 %a, 2\n%q = add nsw i32 7, 1\n%"cubinet:keep" = sub nsw i64 %a, %n'
    assert lines(passes.edge_cases, body, facts()) == body.replace(" nsw", "", 2).split("\n")


def test_overflow_is_ruled_out_by_proofs_alone():
    def promised(step, signs="", fitting=""):
        proofs = Proofs(
            *(frozenset(("@k", x) for x in names.split()) for names in (signs, fitting))
        )
        (line,) = lines(passes.overflow, f"%p = {step}", replace(facts(), proofs=proofs))
        return "nsw" in line

    assert promised("add i64 %a, 1", fitting="%a")
    assert promised("add i64 %a, 1", signs="%a %p")
    assert promised("sub i64 %a, 1", signs="%a")
    assert not promised("add i64 %a, 1", signs="%a")
    assert not promised("sub i64 %a, -1", signs="%a")
    assert not promised("sub i64 %a, 1", signs="%p")
    assert not promised(f"add i64 %a, {2**63 - 1}", fitting="%a")


@pytest.mark.parametrize(
    ("before", "step", "settled"),
    [
        ("%v = and i64 %a, 63", "shl i64 %n, %v", "true"),
        ("%v = and i64 %a, 64", "ashr i64 %n, %v", None),
        ("%v = or i64 %a, 1", "udiv i64 %n, %v", "true"),
        ("%v = or i64 %a, 1", "sdiv i64 %n, %v", None),
        ("%v = fdiv double 7.0, 2.0", "fptosi double %v to i8", "true"),
        ("%v = fdiv double 700.0, 2.0", "fptosi double %v to i8", "false"),
    ],
)
def test_a_guard_goes_only_where_it_is_proved_needless(before, step, settled):
    module = passes.edge_cases.run(kernel(f"{before}\n%p = {step}"), facts())
    prover = Prover(module, "@k", passes.questions(module), passes.MEANINGS, closed=True)
    result = passes.guards.run(module, replace(facts(), proofs=prover.prove([])))
    to_llvm(result).verify()
    copies = [at.operands[0].name for _, at in result.instructions("bitcast") if at.type == "i1"]
    assert copies == ([settled] if settled else [])


@pytest.mark.parametrize(
    "step",
    [
        "%p = ashr i64 %a, 64",
        "%v = add i64 60, 4\n%p = ashr i64 %a, %v",
        "%p = fptosi double -1.0e30 to i64",
        f"%p = sdiv i64 {-(2**63)}, -1",
        f"%p = add nsw i64 {2**63 - 1}, 1",
    ],
)
def test_the_prover_concludes_nothing_from_poison(step):
    module = passes.edge_cases.run(kernel(step), facts())
    proofs = Prover(module, "@k", [("@k", "%p")], passes.MEANINGS, closed=True).prove([])
    assert not proofs.non_negative


def test_signs():
    body = "%p = icmp slt i64 %n, 0\n%q = icmp slt i64 %a, 0"
    assert lines(passes.signs, body, facts(proved="%n")) == [
        "%p = bitcast i1 false to i1",
        "%q = icmp slt i64 %a, 0",
    ]


def test_narrowing_of_arithmetic_needs_small_arrays_and_three_proofs():
    body = "%s = add i64 %a, %n"
    assert '%"s:32" = add nsw i32 %"s:0", %"s:1"' in lines(
        passes.narrowing, body, facts(SMALL, "%a %n %s")
    )
    for given in (
        facts(SMALL, "%a %n"),
        facts(SMALL[1:], "%a %n %s"),
        facts(SMALL, "%a %n %s", wide={("@k", "%a")}),
    ):
        assert lines(passes.narrowing, body, given) == [body]


def test_narrowing_of_divisions_and_conversions_needs_no_condition():
    body = "%d = sdiv i64 %a, 3\n%f = sitofp i64 %a to float\n%e = sdiv i64 %a, -3"
    found = lines(passes.narrowing, body, facts(proved="%a"))
    assert '%"d:32" = udiv i32 %"d:0", %"d:1"' in found
    assert found[-2:] == ['%f = sitofp i32 %"f:0" to float', "%e = sdiv i64 %a, -3"]


def test_variables():
    body = "%v = alloca i64\nstore i64 %n, i64* %v\n%now = load i64, i64* %v"
    assert lines(passes.variables, body, facts(SMALL, "%n"))[::4] == [
        "%v = alloca i32",
        '%now = sext i32 %"now:32" to i64',
    ]
    for spoiler in ("store i64 %a, i64* %v", "%escapes = bitcast i64* %v to i8*"):
        found = lines(passes.variables, f"{body}\n{spoiler}", facts(SMALL, "%n"))
        assert found[0] == "%v = alloca i64"


@pytest.mark.parametrize(("proved", "answer"), [("%narrow", "true"), ("", "false")])
def test_counter(proved, answer):
    body = """%narrow = call i1 @"cubinet:c_loop"(i64 0, i64 %n, i64 1, i64 0, i64 1)
              %i = call i64 @"cubinet:counter.i64"(i64 0, i64 %n, i64 1, i64 %a)"""
    assert lines(passes.counter, body, facts(proved=proved)) == [
        f"%narrow = bitcast i1 {answer} to i1",
        "%i = bitcast i64 %a to i64",
    ]


def test_indexing():
    body = """%i = call i64 @"cubinet:wrap"(i64 %a, i64 %n)
              %at = call i64 @"cubinet:offset"(i64 %i, i64 %stride, i64 0)"""
    assert '%i = select i1 %"i:t", i64 %"i:u", i64 %a' in lines(passes.indexing, body, facts())
    found = lines(passes.indexing, body, facts(SMALL, "%a"))
    assert found[0] == "%i = bitcast i64 %a to i64"
    assert '%"at:t" = mul nsw i32 %"at:0", %"at:1"' in found


def test_contiguity_reads_the_sizes_after_they_are_cut():
    given = facts([*SMALL, {"kind": "contiguous", "place": [0]}])
    module = passes.sizes.run(run(passes.contiguity, "", given), given)
    to_llvm(module).verify()
    assert [str(at) for at in module.function("@k").entry[3:5]] == [
        '%n = sext i32 %"n:low" to i64',
        "%stride = bitcast i64 4 to i64",
    ]


def test_sizes():
    assert parameters(passes.sizes, "", facts(SMALL))[1] == 'i64 %"n:whole"'
    assert lines(passes.sizes, "", facts()) == []


@pytest.mark.parametrize(
    ("body", "marked"),
    [("", 2), ("call void @llvm.nvvm.barrier0()", 1), ("call void @llvm.nvvm.membar.gl()", 0)],
)
def test_aliasing(body, marked):
    found = parameters(passes.aliasing, body, facts([{"kind": "disjoint", "place": [1]}]))
    assert [each for each in found if "noalias" in each] == [
        "float* noalias %x",
        "float* noalias %y",
    ][:marked]
    assert "noalias" not in str(run(passes.aliasing, body, facts()))


def test_alignment():
    given = facts([{"kind": "aligned", "place": [0], "bytes": 16}])
    assert parameters(passes.alignment, "", given)[::3] == ["float* align 16 %x", "float* %y"]


@pytest.mark.parametrize(("factor", "asked"), [("4", 1), ("3", 0), ("%.12", 0)])
def test_alignment_is_asked_for_an_even_constant_only(factor, asked):
    remainder = kernel(f"""%.12 = add i64 %n, 0
        %i = mul i64 %a, {factor}
        %p = getelementptr float, ptr %x, i64 %i
        %q = getelementptr float, ptr %p, i64 1""")
    given = replace(facts(), proofs=Proofs(remainder=remainder))
    fast = conditions.fast_facts(kernel(""), given, lambda assumed: assumed)
    assert sum(condition["kind"] == "aligned" for condition in fast.conditions) == asked


def test_dynamic_shared():
    rest = """@a = external addrspace(3) global [0 x float], align 4
              @b = external addrspace(3) global [0 x i64], align 8"""
    body = "%p = addrspacecast [0 x i64] addrspace(3)* @b to i64*"
    module = run(passes.dynamic_shared, body, facts(), rest)
    assert [(each.name, each.align) for each in module.variables] == [("@a", 8)]
    assert module.function("@k").symbols == ["@a"]


@pytest.mark.parametrize(("count", "alignment"), [(256, 16), (12289, 4)])
def test_shared_arrays(count, alignment):
    rest = f"@tile = addrspace(3) global [{count} x float] undef, align 4"
    (tile,) = run(passes.shared_arrays, "", facts(), rest).variables
    assert (tile.flags, tile.align) == (("internal",), alignment)


def test_the_prover_follows_the_conditions():
    module = kernel("%twice = add nsw i64 %n, %n\n%any = add i64 %a, 1")
    prover = Prover(module, "@k", passes.questions(module), passes.MEANINGS, closed=True)
    general, small = (prover.prove(assumptions(facts(each))) for each in ([], SMALL))
    assert (general.non_negative, general.fitting) == ({("@k", "%n")}, set())
    assert small.non_negative == small.fitting == {("@k", "%n"), ("@k", "%twice")}


@pytest.mark.parametrize(("limit", "proved"), [(100, {"%low", "%stored"}), (3, {"%low"})])
def test_a_long_module_gets_only_the_cheap_proofs(monkeypatch, limit, proved):
    monkeypatch.setattr("cubinet._optimizer.prover._LONG", limit)
    module = kernel(
        "%low = and i64 %a, 63\n%any = add i64 %a, 1\nstore i64 %low, i64* @kept\n"
        + "store volatile i64 0, i64* @other\n" * 20
        + "%stored = load i64, i64* @kept",
        "@kept = global i64 0\n@other = global i64 0",
    )
    questions = [("@k", name) for name in ("%low", "%any", "%stored")]
    prover = Prover(module, "@k", questions, passes.MEANINGS, closed=True)
    assert {name for _, name in prover.prove(assumptions(facts())).non_negative} == proved
    assert prover.long == (limit == 3)


def test_cutting_long_blocks_keeps_a_loop_whole():
    steps = "".join(f"%step{n} = add i64 %i, {n}\n" for n in range(450))
    module = kernel(
        "br label %start\nstart:\nbr label %loop\n"
        f"loop:\n%i = phi i64 [0, %start], [%step1, %loop]\n{steps}"
        "%more = icmp slt i64 %i, %n\nbr i1 %more, label %loop, label %end\nend:"
    )
    _cut_blocks(function := module.function("@k"))
    to_llvm(module).verify()
    assert max(map(len, function.blocks.values())) == 101
    assert sum(at.opcode == "add" for at in function.instructions) == 450


def test_every_pass_is_listed_and_shows_its_work():
    listed = {sys.modules[step.__module__] for step in passes.BEFORE_PROOFS + passes.AFTER_PROOFS}
    loaded = {each for name, each in sys.modules.items() if name.startswith(f"{passes.__name__}.")}
    assert listed == loaded
    assert all("becomes" in module.__doc__ for module in listed)


def test_the_optimiser_does_not_import_numba():
    script = "import sys, cubinet._optimizer; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
