"""What cannot be compiled is refused with its line, and with what to write."""

import re
import textwrap

import pytest

from cubinet._support.errors import BuildError
from support.compiling import compile_source

HEAD = """
import functools
AT_LEAST_ONE = functools.partial(max, 1)
POINT = np.dtype([("x", "f4"), ("y", "f4")], align=True)
PACKED = np.dtype([("tag", "u1"), ("hits", "i4", (2,))])
TABLE, POINTS, WEIGHTS, NAMES = np.zeros(3), np.zeros(2, POINT), [1.0, 2.0], {1: 2}
@njit
def first(items):
    return items[0]
@njit
def move(point):
    point.x += 1
@cuda.jit(device=True)
def through_a_call():
    return first(cuda.local.array(2, POINT))  # returned record
@cuda.jit(device=True)
def in_a_tuple():
    return 1, cuda.local.array(4, float)[1:]  # returned view
@cuda.jit(device=True)
def ping(n):
    return 0 if n == 0 else pong(n - 1) / 2
@cuda.jit(device=True)
def pong(n):
    return ping(n)  # changing result
"""

# A body, whose last line is at fault unless another has the case's name, and the advice.
CASES = {
    "returned record": ("x[0] = through_a_call().x", "Make the array in the caller"),
    "returned view": ("x[0] = in_a_tuple()[1][0]", "Make the array in the caller"),
    "earlier round": (
        "best = x\nfor i in range(3):\n"
        "    new = cuda.local.array(1, float)  # earlier round\n"
        "    new[0] = best[0] + i\n    best = new",
        "Make two arrays before the loop",
    ),
    "changing result": ("x[0] = ping(int(x[0]))", "Give the functions signatures"),
    "constant record": ("move(POINTS[1])", "Pass it as an argument"),
    "constant atomic": ("cuda.atomic.max(TABLE[1:], 0, 1.0)", "Pass it as an argument"),
    "packed atomic": ("cuda.atomic.add(cuda.shared.array(2, PACKED)[1].hits, 0, 1)", "align=True"),
    "varying shape": ("cuda.local.array(len(x), float)", "take the largest and slice it"),
    "lane as shape": ("cuda.local.array(1 + (cuda.laneid == 0), float)", "global numbers"),
    "temporary": ("x[:] = 2 * x", "out += b"),
    "new array": ("x[0] = np.ones(2)[1]", "cuda.local.array(shape, dtype)"),
    "changed list": ("WEIGHTS[0] = x[0]", "cuda.local.array(shape, dtype)"),
    "comprehension": ("x[0] = sum([v for v in x])", "fill it in a loop"),
    "inside Numba": ("x[0] = sorted(x)[0]", "fill it in a loop"),
    "built-in": ("x[0] = len(dir(x))", "Kernels lack this function"),
    "other kind": ("cuda.local.array(2, int)[:] += x[0]", "kind of number that the output holds"),
    "dictionary": ("x[0] = NAMES[int(x[0])]", "Put the values in an array"),
    "float index": ("x[math.ceil(x[0])] = 1", "Write int(...)"),
    "string": ("print(f'{len(x)}')", "separate arguments"),
    "named attribute": ("x[0] = getattr(x, 'size')", "with a dot"),
    "printed array": ("print(x)", "items in a loop"),
    "keyword of print": ("print(x[0], end='')", "no keywords"),
    "inner import": ("import cmath", "top of the file"),
    "changed global": ("global TABLE\nTABLE = x", "in an array argument"),
    "star": ("a, *b = 1, 2, 3", "an index and a slice"),
    "context": ("with np.errstate(): x[0] = 1", "around the launch"),
    "bound function": ("x[0] = AT_LEAST_ONE(x[0])", "@cuda.jit(device=True)"),
    "two indices": ("x[0] = x[0, 1]", "more indices than axes"),
    "index of a number": ("x[0][1] = 1", "more indices than axes"),
    "complex item": ("x[0] = 1j", "Store .real"),
    "no axis": ("x[cuda.threadIdx] = 1", "cuda.threadIdx.x"),
    "too many names": ("i, j = cuda.grid(1)", "as many names"),
    "too few names": ("i, j = cuda.grid(3)", "as many names"),
    "four axes": ("x[cuda.grid(4)] = 1", "1 to 3"),
    "tuple of an array": ("x[0] = tuple(x)[1]", "Name the items"),
    "array for a number": ("x[0] = math.sqrt(x)", "on each item"),
    "anything else": ("x[0] = np.sqrt((1, 2))", "Write it with numbers"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_refusal_has_the_line_and_a_remedy(name, tmp_path):
    body, advice = CASES[name]
    body += "" if name in HEAD + body else f"  # {name}"
    kernel = f'@cuda.jit("(f8[::1],)")\ndef case(x):\n{textwrap.indent(body, "    ")}\n'
    with pytest.raises(BuildError) as caught:
        compile_source(HEAD + kernel, tmp_path)
    text = str(caught.value)
    assert advice in text
    assert text.endswith(f"# {name}")
    assert not re.search("NRT|<ufunc|0x[0-9a-f]{6}", text)
