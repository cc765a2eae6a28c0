"""Control flow, cloning, inlining and linking, checked by running the result."""

import ctypes

import llvmlite.binding as llvm
import pytest

from cubinet._ir import cfg, cloning, linking, symbol_names, writes
from cubinet._ir.parser import parse
from cubinet._ir.workarounds import for_llvm, to_llvm

LOOPS = """
define i64 @sum(i64 %n) {
entry:
  br label %outer
outer:
  %i = phi i64 [0, %entry], [%next, %latch]
  %total = phi i64 [0, %entry], [%more, %latch]
  br label %inner
inner:
  %j = phi i64 [0, %outer], [%after, %inner]
  %part = phi i64 [%total, %outer], [%more, %inner]
  %term = call i64 @clamp(i64 %j)
  %more = add i64 %part, %term
  %after = add i64 %j, 1
  %again = icmp slt i64 %j, %i
  br i1 %again, label %inner, label %latch
latch:
  %next = add i64 %i, 1
  %rest = icmp slt i64 %next, %n
  br i1 %rest, label %outer, label %done
done:
  %last = call i64 @factorial(i64 3)
  %all = add i64 %more, %last
  ret i64 %all
dead:
  br label %done
}
define i64 @clamp(i64 %j) {
entry:
  %cell = alloca i64
  store i64 %j, i64* %cell
  %large = icmp sgt i64 %j, 2
  br i1 %large, label %done, label %small
small:
  %i = load i64, i64* %cell
  ret i64 %i
done:
  ret i64 2
}
define i64 @factorial(i64 %n) {
entry:
  %stop = icmp eq i64 %n, 0
  br i1 %stop, label %one, label %many
one:
  ret i64 1
many:
  %less = sub i64 %n, 1
  %rest = call i64 @factorial(i64 %less)
  %all = mul i64 %n, %rest
  ret i64 %all
}
"""


def run(module, name, argument):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    parsed = to_llvm(for_llvm(module))
    parsed.verify()
    machine = llvm.Target.from_default_triple().create_target_machine()
    with llvm.create_mcjit_compiler(parsed, machine) as engine:
        engine.finalize_object()
        call = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(engine.get_function_address(name))
        return call(argument)


def test_dominators_and_loops():
    function = parse(LOOPS).function("@sum")
    assert cfg.dominators(function) == {
        "%outer": "%entry",
        "%inner": "%outer",
        "%latch": "%inner",
        "%done": "%latch",
    }
    assert [(loop.header, sorted(loop.blocks)) for loop in cfg.loops(function)] == [
        ("%inner", ["%inner"]),
        ("%outer", ["%inner", "%latch", "%outer"]),
    ]


def test_two_paths_meet_below_their_branch():
    function = parse(
        "define void @f(i1 %c) {\na:\nbr i1 %c, label %b, label %d\nb:\nbr label %d\n"
        "d:\nbr i1 %c, label %b, label %e\ne:\nret void\n}"
    ).function("@f")
    assert cfg.dominators(function) == {"%b": "%a", "%d": "%a", "%e": "%d"}
    assert [sorted(loop.blocks) for loop in cfg.loops(function)] == [["%b", "%d"]]


def test_inlining_keeps_the_result_and_leaves_recursion():
    module = parse(LOOPS.replace("dead:\n  br label %done\n", ""))
    inlined = cloning.inline(module, "@sum")
    function = inlined.function("@sum")
    assert function.symbols == ["@factorial"]
    assert function.entry[0].opcode == "alloca"
    assert "@clamp" in module.function("@sum").symbols
    expected = sum(min(j, 2) for i in range(6) for j in range(i + 1)) + 6
    assert run(inlined, "sum", 6) == run(module, "sum", 6) == expected


def test_inlined_lines_say_where_they_were_called():
    module = parse(
        "define void @f() {\ncall void @g(), !dbg !0\nret void\n}\n"
        "define void @g() {\nfence seq_cst, !dbg !1\nret void\n}\n"
        "!0 = !DILocation(line: 3, scope: !2)\n!1 = !DILocation(line: 9, scope: !3)"
    )
    inlined = cloning.inline(module, "@f")
    (fence,) = (at for at in inlined.function("@f").instructions if at.opcode == "fence")
    place = inlined.nodes[dict(fence.metadata)["!dbg"]]
    assert dict(place.items) == {"line": "9", "scope": "!3", "inlinedAt": "!0"}


def test_a_clone_has_its_own_names_and_shares_the_rest():
    blocks = parse(LOOPS).function("@sum").blocks
    ((label, block),) = cloning.clone({"%inner": blocks["%inner"]}, "2", {"%i": "5"}).items()
    assert str(block[-2]) == '%"again:2" = icmp slt i64 %"j:2", 5'
    assert block[-1].locals == ['%"again:2"', label, "%latch"]


def part(name, value, callee="other"):
    return parse(f"""
        @data = internal constant i64 {value}
        declare i64 @{callee}(i64)
        define linkonce_odr i64 @{name}(i64 %x) {{
          %own = load i64, i64* @data, !range !0
          {f"%rest = call i64 @{callee}(i64 %x)" if name == "first" else "%rest = add i64 %x, 0"}
          %all = add i64 %own, %rest
          ret i64 %all
        }}
        !0 = !{{i64 {value}, i64 {value + 1}}}
    """)


def test_linking_keeps_private_names_and_metadata_apart():
    whole = linking.link([part("first", 10, "second"), part("second", 200), part("second", 3000)])
    assert run(linking.pruned(whole, "@first"), "first", 1) == 211


def test_a_private_symbol_does_not_hide_a_public_one_of_its_name():
    user = "@data = external global i64\ndefine i64 @f(i64 %x) {\n%y = load i64, i64* @data"
    texts = "@data = internal global i64 1", user + "\nret i64 %y\n}", "@data = global i64 7"
    assert run(linking.link(map(parse, texts)), "f", 0) == 7


@pytest.mark.parametrize("order", [1, -1])
def test_a_call_is_cast_to_the_type_of_the_definition(order):
    caller = "declare void @g(i8*)\ndefine void @f() {\ncall void @g(i8* null)\nret void\n}"
    texts = caller, "define void @g(i32* %p) {\nret void\n}"
    call, _ = linking.link(map(parse, texts[::order])).function("@f").entry
    assert call.callee == "bitcast (void (i32*)* @g to void (i8*)*)"


def test_names_depend_on_the_entry_alone():
    modules = [part("first", 1, "helper$7"), part("unused", 2), part("helper$7", 3)]
    named = symbol_names.canonical(modules, "first", "k")
    assert [[function.name for function in each.functions] for each in named] == [
        ["@k"],
        ["@k_function2"],
    ]
    assert list(symbol_names.moved(named[0], "k", "fast").symbols) == [
        "@fast_data1",
        "@fast_function2",
        "@fast",
    ]


@pytest.mark.parametrize(
    ("use", "written"),
    [
        ("%v = load i8, i8* %p\nstore i8 %v, i8* %b", {1}),
        ("%v = atomicrmw add i8* %p, i8 1 monotonic", {0}),
        ("call void @unknown(i8* %p)", {0}),
        ('%v = call i8 asm "ld.global.b8 $0, [$1];", "=r,l"(i8* %p)\nstore i8 %v, i8* %b', {1}),
        ('call void asm sideeffect "ld.b8 t, [$0]; st.b8 [$0], t;", "l"(i8* %p)', {0}),
    ],
)
def test_written_parameters(use, written):
    module = parse(
        "declare void @unknown(i8*)\ndefine void @k(i8* %a, i8* %b) {\n"
        f"%p = getelementptr i8, i8* %a, i64 4\n{use}\nret void\n}}"
    )
    assert writes.written_parameters(module, "@k") == written


def test_inlining_twice_keeps_the_whole_chain_of_calls():
    module = parse(
        "define void @f() {\ncall void @g(), !dbg !0\ncall void @kept()\nret void\n}\n"
        "define void @g() {\ncall void @h(), !dbg !1\nret void\n}\n"
        "define void @h() {\nfence seq_cst, !dbg !2\nret void\n}\n"
        "define void @kept() noinline {\nret void\n}\n"
        + "\n".join(f"!{n} = !DILocation(line: {n})" for n in range(3))
    )
    inlined = cloning.inline(cloning.inline(module, "@g"), "@f")
    (fence,) = (at for at in inlined.function("@f").instructions if at.opcode == "fence")
    lines, place = [], dict(fence.metadata)["!dbg"]
    while place:
        lines.append(dict(inlined.nodes[place].items)["line"])
        place = dict(inlined.nodes[place].items).get("inlinedAt")
    assert lines == ["2", "1", "0"]
    assert inlined.function("@f").symbols == ["@kept"]
