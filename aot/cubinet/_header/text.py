"""Turn an author's names and prose into C identifiers, comments and strings."""

import re
import unicodedata
from collections.abc import Iterable

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires restrict
    return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using
    virtual void volatile wchar_t while xor xor_eq
"""
_MACROS = "I complex errno i386 imaginary linux math_errhandling noreturn stderr stdin stdout unix"
# Headers take capitals for macros, CUDA's take `cudaName` too, and the rest are this header's.
_PATTERNS = r"""
    [A-Z][A-Z0-9]{2,} [A-Z][A-Z0-9]*_\w+ cuda[A-Z]\w*
    cubinet_(bool|b?float16|packed|(complex|record|tuple|bytes|text)\w+)
"""
_RESERVED = re.compile("|".join(f"{_KEYWORDS} {_MACROS} {_PATTERNS}".split()))

# What nvcc declares in every file. Each of the math functions has a form for every float type.
_MATH = """
    a?(sin|cos|tan)h? atan2 (sin|cos|sincos)(pi)? exp(2|10|m1)? log(2|10|1p|b)? [il]logb pow
    r?(sqrt|cbrt|hypot) r?norm([34]d)? normcdf(inv)? erf(c|cx|inv|cinv)? [lt]?gamma [jy][01n]
    cyl_bessel_i[01] ceil floor trunc l{0,2}(rint|round) roundeven nearbyint fabs fdim fdivide
    f(ma|max|min|mod) [fd](add|sub|mul|div|fma|sqrt) modf frexp ldexp scalb(l?n)? remainder remquo
    drem copysign nan next(after|toward|up|down) finite significand canonicalize totalorder
"""
_LIBRARY = r"""
    l{0,2}(abs|div) u?(ll)?(min|max) all any ballot ffs signbit signgam fpclassify assert offsetof
    is(nan|inf|finite|normal|zero|greater|less|unordered|alnum|alpha|digit|lower|upper|space)
    to(lower|upper|ascii) (thread|block)Idx (block|grid)Dim warpSize dim3 std main atomic[A-Z]\w*
    (make_)?u?(char|short|int|long|longlong|float|double)[1-4] u_?(int|long|short) syncthreads_\w+
    s?rand(om)?(_r)? [a-z]rand48 seed48 (init|set)state [mc]alloc realloc alloca free abort exit
    system qsort bsearch r?index select remove rename rewind (get|set|put)env ato[fil] bzero bcopy
    mem(chr|cmp|cpy|move|set) strn?(cat|cmp|cpy|dup|len) v?(f|s|sn)?(printf|scanf) f?(put|get)[cs]
    f(open|close|read|write|flush|seek|tell) getline clock(64)? (diff|mk|local)?time timezone
    daylight (s?size|ptrdiff|time|clock|u?int(8|16|32|64))_t
"""
_DECLARED = re.compile(
    f"({'|'.join(_MATH.split())})(f|l|f32x?|f64x?|f128)?|{'|'.join(_LIBRARY.split())}"
)


def letters(name: str) -> str:
    """`name` in the characters of an identifier: accents go, other letters become code points."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    spelled = "".join(f"u{ord(c):04x}" if c.isalnum() and not c.isascii() else c for c in plain)
    return re.sub(r"[^A-Za-z0-9]", "_", spelled)


def identifier(name: str) -> str:
    """`name` if it can name a field or parameter in C and CUDA C++, else something close to it."""
    name = letters(name)
    if re.match(r"$|[0-9]|_[A-Z_]", name):
        name = f"x{name}"
    return f"{name}_" if _RESERVED.fullmatch(name) else name


def is_declared_by_cuda(name: str) -> bool:
    return _DECLARED.fullmatch(name) is not None


class Scope:
    """Hands out identifiers, each of them once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    def claim(self, name: str) -> str:
        name = identifier(name)
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def comment(*paragraphs: str) -> str:
    text = "\n\n".join(paragraph.strip() for paragraph in paragraphs if paragraph.strip())
    # Keep apart whatever would close the comment, open another or make a trigraph.
    text = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text.expandtabs())
    lines = [
        "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line).rstrip()
        for line in text.splitlines()
    ]
    if len(lines) == 1:
        return f"/* {lines[0]} */"
    return "\n".join(["/*", *(f" * {line}".rstrip() for line in lines), " */"])


def string(text: str) -> str:
    escaped = (chr(b) if re.match(rb"[\w$.]", bytes([b])) else f"\\{b:03o}" for b in text.encode())
    return f'"{"".join(escaped)}"'
