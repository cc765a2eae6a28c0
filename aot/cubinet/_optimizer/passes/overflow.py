"""Let int64 arithmetic wrap around, as hashes and random number generators count on.

Numba promises NVVM that it never overflows. Under the JIT, NVVM seldom knows enough to use that.
Once told that two numbers are not negative, it would conclude the same of their product.
"""

from ..code import Code, Edits

# A step by a small constant keeps the promise, by which NVVM sees that a counter stays positive.
_PROMISE = r"(?!(add|sub) nsw i64 .*, -?\d{1,6}$)(add|sub|mul) nsw i64 .*"


def let_wrap(code: Code, edits: Edits) -> None:
    for at, _ in code.matching(_PROMISE):
        edits.instructions[at] = [f"{at.result} = {at.text.replace(' nsw', '', 1)}"]
