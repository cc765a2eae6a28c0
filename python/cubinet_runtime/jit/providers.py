"""What the hook asks of those who have kernels for it."""

from typing import Any, Protocol


class Provider(Protocol):
    """Every call is made under Numba's compiler lock. These methods are optional:

    created(dispatcher)
        `@cuda.jit` has made a dispatcher, and has not yet compiled any signature of it.
    why_not(dispatcher, argtypes) -> str | None
        All providers have passed, so the JIT is next. The sentences that they give go into one
        warning, or under CUBINET_NO_JIT=1 into an error. If none gives any, there is no warning.
    launching(kernel, args) -> (kernel, bool)
        A kernel that it gave is about to be launched for the first time. It returns the kernel to
        use from now on, and whether to be told of the next launch too.
    ptx_for(kernel) -> bytes
        The PTX of the general variant of a kernel that it gave, which has no image of that kind.

    A wheel also has the attribute `precompiled`. Under CUBINET_NO_JIT=1 only wheels are asked, if
    there is one.
    """

    def kernel_for(self, dispatcher: Any, argtypes: tuple[Any, ...]) -> Any:
        """A run-time `Kernel` with just that one signature, or None to pass.

        It is called when the JIT would compile. For the copy that `specialize` makes, and so for
        `forall`, `dispatcher` is the original.
        """
