"""The parser reads both dialects into operands, and the printer gives back the same module."""

import ast
from pathlib import Path

import llvmlite.binding as llvm
import pytest

import cubinet
from cubinet._ir import tokens, types
from cubinet._ir.module import Value
from cubinet._ir.parser import ParseError, code, parse
from cubinet._ir.workarounds import to_llvm
from support import round_trip

TYPED = r"""
; a comment, with "a quote
target datalayout = "e-i64:64"
%"pair" = type {i32, [2 x double]}
@"text; 100%" = internal addrspace(4) constant [6 x i8] c"a;%1\22\00", align 2
@"tile" = external addrspace(3) global [0 x float]
declare i32 @"vprintf"(i8* %".1", ...)
define weak_odr i32 @"größe"(%"pair"* noalias align 16 %"p", i64 %"n x") noinline
{
entry:
  %".3" = getelementptr inbounds %"pair", %"pair"* %"p", i32 0, i32 1, i64 %"n x"
  %"1" = load volatile double, double* %".3", align 8, !invariant.load !0
  %"c" = fcmp fast olt double %"1",              0x0
  %"s" = bitcast [0 x float] addrspace(3)* @"tile" to i8 addrspace(3)*
  %"r" = call i32 asm sideeffect "{
  mov.u32 $0, %clock; }", "=r,~{memory}"()
  %"g" = addrspacecast i8 addrspace(4)* bitcast ([6 x i8] addrspace(4)* @"text; 100%" to i8 addrspace(4)*) to i8*
  %"v" = call i32 (i8*, ...) @"vprintf"(i8* %"g", i32 %"r")
  %"q" = bitcast i8* %"g" to i32*
  %"x" = cmpxchg volatile i32* %"q", i32 0, i32 1 monotonic monotonic
  %"ok" = extractvalue { i32, i1 } %"x", 1
  fence syncscope("block") seq_cst
  switch i64 %"n x", label %"done" [i64 -1, label %"other" i64 2, label %"other"]
other:
  br label %"done"
done:
  %"y" = phi  i32 [%"v", %"entry"], [7, %"other"]
  ret i32 %"y"
}
!0 = !{ }
"""  # noqa: E501


def test_operands_and_result_types():
    module = parse(TYPED)
    made = module.function('@"größe"').definitions()
    assert made["%.3"].operands[-1] == Value("i64", '%"n x"')
    assert {name: made[name].type for name in ("%.3", "%c", "%s", "%x", "%ok", "%v")} == {
        "%.3": "double*",
        "%c": "i1",
        "%s": "i8 addrspace(3)*",
        "%x": "{i32, i1}",
        "%ok": "i1",
        "%v": "i32",
    }
    assert made["%c"].flags == ("fast", "olt")
    assert made["%r"].assembly == ("{\n  mov.u32 $0, %clock; }", "=r,~{memory}")
    assert made["%g"].symbols == ['@"text; 100%"']
    assert [variable.space for variable in module.variables] == [4, 3]
    assert tokens.string_value(module.variables[0].initializer) == b'a;%1"\0'


def test_uses():
    uses = parse(TYPED).function('@"größe"').uses()
    assert [at.opcode for at in uses["%g"]] == ["call", "bitcast"]
    assert [at.opcode for at in uses["%other"]] == ["switch", "switch", "phi"]


@pytest.mark.parametrize("dialect", ["typed", "opaque"])
def test_llvm_reads_the_same_module_from_what_is_printed(dialect):
    read = str(llvm.parse_assembly(TYPED, llvm.create_context()))
    text = TYPED if dialect == "typed" else read
    module = parse(text)
    assert parse(str(module)) == module
    assert tokens.lines(str(to_llvm(module))) == tokens.lines(read)
    round_trip.check(text, module)


def test_the_check_of_every_build_sees_a_lost_word():
    with pytest.raises(AssertionError, match="volatile"):
        round_trip.check(TYPED, parse(TYPED.replace("load volatile", "load")))


def test_numbered_values_can_change_places():
    module = parse("define i32 @f(i32 %0) {\n%2 = add i32 %0, 1\n%3 = add i32 %0, 2\nret i32 %3\n}")
    entry = module.function("@f").entry
    entry[:2] = entry[1::-1]
    to_llvm(module).verify()
    assert entry[0].operands[1].integer == 2


def test_a_local_outside_ascii_has_one_name_before_and_after_llvm():
    module = parse('define void @f(i64 %"arg.größe") {\nbr label %"é"\n"é":\nret void\n}')
    before, after = module.function("@f"), parse(str(to_llvm(module))).function("@f")
    assert (before.parameters, before.blocks) == (after.parameters, after.blocks)


def test_inline_assembly_names_no_type():
    assert not parse('define void @f() {\n%x = call i8 asm "// a = type b", "=r"()\n}').types


def test_a_name_that_ends_in_a_digit_is_no_constant():
    (product,) = code("%p = mul i64 %i, %.12")
    assert [operand.integer for operand in product.operands] == [None, None]


@pytest.mark.parametrize("text", ["nonsense", "define void @f() {\n  %a = add i32 1\n}"])
def test_text_that_is_not_ir_is_named(text):
    with pytest.raises(ParseError, match=r"nonsense|add i32 1"):
        parse(text)


@pytest.mark.parametrize(
    "kind",
    [
        "i1",
        "i128",
        "i8*",
        "{}",
        "{i8, double, i16}",
        "<{i8, i32}>",
        "[3 x {i32, i8}]",
        "<3 x float>",
    ],
)
def test_sizes_are_llvms(kind):
    data = llvm.create_target_data("e-i64:64-i128:128")
    parsed = to_llvm(parse(f"@a = external global {kind}"))
    known = parsed.get_global_variable("a").global_value_type
    assert types.layout(kind, {}) == (data.get_abi_size(known), data.get_abi_alignment(known))


def test_no_stage_matches_ir_with_regular_expressions():
    tool = Path(cubinet.__file__).parent
    users = {
        str(path.relative_to(tool))
        for folder in ("_ir", "_optimizer", "_targets/cpu")
        for path in (tool / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import) and node.names[0].name == "re"
    }
    assert users == {
        "_ir/tokens.py",
        "_optimizer/communication.py",  # inline PTX
        "_targets/cpu/instructions.py",  # inline PTX
        "_targets/cpu/builtins/body.py",  # names of built-ins
        "_targets/cpu/builtins/halves.py",  # C++
    }
