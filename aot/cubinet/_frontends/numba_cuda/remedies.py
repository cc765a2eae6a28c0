"""What to write in place of code that Numba refuses, known by the words of its error."""

import builtins
import re
from typing import NamedTuple


class _Remedy(NamedTuple):
    sign: str  # a pattern
    advice: str
    alone: bool = False  # Numba's words would only mislead


_REMEDIES = (
    _Remedy(
        r"array index type (float|complex)|>>> (static_)?getitem\(\w*Tuple\(.*\), float",
        "An index must be an integer. Write int(...) around it, or divide with //. In a kernel, "
        "math.floor and math.ceil give floats.",
    ),
    _Remedy(
        r">>> (static_)?setitem\((readonly |\w*Tuple)|>>> i[a-z]+\(readonly |read-only"
        r"|'(append|extend|insert|pop|remove|add)' of type (readonly|\w*Tuple)",
        "a kernel cannot change a list, a tuple or a captured array. Pass an array as an argument, "
        "or make one with cuda.local.array(shape, dtype) and fill it in a loop.",
        alone=True,
    ),
    _Remedy(
        r"<class 'dict'>|build_map|DictType",
        "a kernel can only read a captured dictionary, with constant keys. Put the values in an "
        "array, and index that.",
        alone=True,
    ),
    _Remedy(
        r">>> (str|format)\(|>>> add\(.*(unicode_type|Literal\[str\])|FORMAT_|format spec",
        "a kernel cannot build strings. Give print the text and the values as separate arguments, "
        "and use numbers or an enum for other purposes.",
        alone=True,
    ),
    _Remedy(
        r">>> getattr\(",
        "a kernel cannot look up an attribute by its name. Write it with a dot, as in x.size.",
        alone=True,
    ),
    _Remedy(
        r"printing unimplemented|print\(\) function .* keyword",
        "a kernel's print takes numbers and constant text, and no keywords. Print an array's "
        "items in a loop.",
        alone=True,
    ),
    _Remedy(
        r"opcode \(IMPORT_",
        "a kernel cannot import. Move the import to the top of the file.",
        alone=True,
    ),
    _Remedy(
        r"opcode \((STORE|DELETE)_GLOBAL",
        "a kernel cannot change a global name. Store the value in an array argument.",
        alone=True,
    ),
    _Remedy(
        r"opcode \(UNPACK_EX",
        "a kernel cannot unpack with a star. Use an index and a slice, as in t[0] and t[1:].",
        alone=True,
    ),
    _Remedy(
        r"terminator_types|context manager",
        "a kernel cannot run a `with` statement. Put it around the launch instead.",
        alone=True,
    ),
    _Remedy(
        r"scipy \S+ is required|requires? (SciPy|BLAS|LAPACK)",
        "this needs a new array or LAPACK, and a kernel has neither. For a product of matrices, "
        "write np.dot(a, b, out) with out from cuda.local.array. Write the rest as loops.",
        alone=True,
    ),
    _Remedy(
        r"NRT required|requires? NRT|_allocate\b|global name '(list|set)'|ListType|\blist\(",
        "this needs a new array or list, and a kernel cannot allocate one. Make an array with "
        "cuda.local.array(shape, dtype), or pass one in. Then fill it in a loop, or as in "
        "out[:] = a, out += b and np.add(a, b, out).",
        alone=True,
    ),
    _Remedy(
        r"set_try_status|eh_begin_try|exception_match",
        "a kernel cannot catch an exception. Test for the case with `if` beforehand.",
        alone=True,
    ),
    _Remedy(
        r"numpy\.random|Module\(random\)|>>> (random|randint|uniform)\(",
        "a kernel cannot use this generator. Use those of numba.cuda.random, with their states "
        "as an argument.",
        alone=True,
    ),
    _Remedy(
        r"runaway recursion|unsupported recursion|recursive function does not converge"
        r"|re-entrant to the same function",
        "Give each recursive function a signature in cuda.jit, and a way to return without a call.",
    ),
    _Remedy(
        r"yield in a closure",
        "a kernel cannot run a generator expression. Write it as a `for` loop.",
        alone=True,
    ),
    _Remedy(
        rf"Untyped global name '({'|'.join(vars(builtins))})'",
        "Kernels lack this function of Python's. Write it as a loop, or as a device function.",
    ),
    _Remedy(
        r"stubs\.atomic\.",
        "An atomic takes an array, an index and a value. Use an array of 32-bit or 64-bit numbers, "
        "and integers for `cas`. Keep the two parts of complex numbers in arrays of reals.",
    ),
    _Remedy(
        r"can't resolve ufunc .* for types .*[Aa]rray\(|>>> i[a-z]+\(array\(",
        "As in NumPy, the result must be of the kind of number that the output holds. Convert the "
        "operands to that type, as in uint64(n), or update the items in a loop.",
    ),
    _Remedy(r"NameError: name", "Define it, or import it, before the kernel is compiled."),
    _Remedy(
        r"Untyped global name.*<class 'function'>",
        "Put @cuda.jit(device=True) above that function.",
    ),
    _Remedy(
        r"Untyped global name.*<class '[\w.]*(partial|DUFunc|GUFunc|UFuncDispatcher|method)'>",
        "Write what it computes as a function, with @cuda.jit(device=True) above it.",
    ),
    _Remedy(
        r"Untyped global name|Cannot determine Numba type",
        "A kernel can capture numbers, arrays, tuples, lists and enums. Give the value that it "
        "needs a global name of its own, or pass it as an argument.",
    ),
    _Remedy(
        r"Cannot unify|Can't unify",
        "A variable or a result has one type on all paths. Convert the values to one type, or use "
        "two names.",
    ),
    _Remedy(
        r">>> (static_)?getitem\(Tuple\(",
        "Only a constant can index a tuple of several types. Give its items one type.",
    ),
    _Remedy(
        r"cannot index array|>>> (static_)?[gs]etitem\((float|u?int|complex|bool)",
        "There are more indices than axes. Give one for each, or correct the array's signature.",
    ),
    _Remedy(
        r">>> (static_)?setitem\(array\((?!complex).*, complex\d+\)",
        "The array holds no complex numbers. Store .real, .imag or abs(...) of the value.",
    ),
    _Remedy(r">>> .*\bDim3\b", "Choose an axis, as in cuda.threadIdx.x."),
    _Remedy(
        r"failed to unpack|wrong tuple length|argument can only be 1, 2, 3",
        "Give as many names as there are values. cuda.grid(n) has n of them, for an n of 1 to 3.",
    ),
    _Remedy(
        r">>> tuple\(array",
        "A tuple's length must be known when the kernel is compiled. Name the items, as in "
        "(x[0], x[1]), or use the array itself.",
    ),
    _Remedy(
        r">>> (?!\w*etitem)\w+\((readonly )?array\([^()]*\)\)",
        "If it takes a number, call it on each item, in a loop.",
    ),
    _Remedy(
        r"No conversion from .* to none",
        "A kernel returns nothing. Store the result in an array argument.",
    ),
    _Remedy(r"array length <= 0", "Give each axis of a local or shared array one item or more."),
    _Remedy(
        r"Unknown attribute|unsupported NumPy function",
        "Check the spelling. If kernels lack it, write it out as a device function.",
    ),
)
_OTHERWISE = (
    "Write it with numbers, tuples, arrays and loops, and with the functions of math and cuda, "
    "or compute it on the host and pass it in."
)
_QUOTED_SOURCE = re.compile(r'File "[^"]+", line \d+:\n(.*\n)*? *\^|During: .*')


def explained(error: str, lines: list[str]) -> list[str]:
    """`lines`, which sum up Numba's `error`, and what to do about it."""
    said = _QUOTED_SOURCE.sub("", error)
    for remedy in _REMEDIES:
        if re.search(remedy.sign, said):
            return [remedy.advice] if remedy.alone else [*lines, remedy.advice]
    return [*lines, _OTHERWISE]
