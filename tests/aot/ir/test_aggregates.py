import pytest

from cubinet._ir import aggregates
from cubinet._ir.parser import parse
from cubinet._ir.workarounds import to_llvm

PAIR = "{i64, [2 x i64]}"
START = f"""
  %slot = alloca {PAIR}
  store {PAIR} %pair, {PAIR}* %slot
  %field = getelementptr {PAIR}, {PAIR}* %slot, i32 0, i32 1
  %item = getelementptr [2 x i64], [2 x i64]* %field, i32 0, i32 1
"""
END = "%got = load i64, i64* %item\nret i64 %got"


def function(body):
    return f"declare void @use(i64*)\ndefine i64 @f({PAIR} %pair, i64 %n) {{\nstart:{body}\n}}"


def simplified(body):
    module = aggregates.simplified(parse(function(body)))
    to_llvm(module).verify()
    return [str(at) for at in module.function("@f").instructions]


def test_a_field_is_read_without_memory():
    assert simplified(START + END) == [f"%got = extractvalue {PAIR} %pair, 1, 1", "ret i64 %got"]


def test_the_last_store_to_a_field_counts():
    stores = "store i64 7, i64* %item\nstore i64 %n, i64* %item\n"
    assert simplified(START + stores + END) == ["ret i64 %n"]


def test_a_part_is_put_together_from_its_stores():
    body = f"""{START}store i64 %n, i64* %item
    %part = load [2 x i64], [2 x i64]* %field
    %first = extractvalue [2 x i64] %part, 0
    ret i64 %first"""
    assert simplified(body) == [
        f'%"slot:held0" = insertvalue {PAIR} %pair, i64 %n, 1, 1',
        f'%part = extractvalue {PAIR} %"slot:held0", 1',
        "%first = extractvalue [2 x i64] %part, 0",
        "ret i64 %first",
    ]


@pytest.mark.parametrize(
    "between",
    [
        "call void @use(i64* %item)",
        "store volatile i64 %n, i64* %item",
        "%any = getelementptr [2 x i64], [2 x i64]* %field, i32 0, i64 %n\nstore i64 0, i64* %any",
        "%before = getelementptr i64, i64* %item, i32 -1\nstore i64 0, i64* %before",
        "%holder = alloca i64*\nstore i64* %item, i64** %holder",
        "store i64 %n, i64* %item\nbr label %next\nnext:",
    ],
)
def test_memory_that_something_else_can_see_stays(between):
    body = f"{START}{between}\n{END}"
    assert simplified(body) == [str(at) for at in parse(function(body)).function("@f").instructions]
