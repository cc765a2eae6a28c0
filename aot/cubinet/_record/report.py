"""Tell the author what a recording has done, and what it has left out."""

from collections.abc import Iterable

from .._model.uses import Use
from .._support import console

_NOTHING = (
    "The command compiled no Numba CUDA kernel. "
    "A process is recorded only if it inherits the environment, and reads PYTHONPATH."
)


def of_entries(added: list[str], uses: list[Use]) -> list[str]:
    lines = _section("Added to pyproject.toml:", added)
    if not added and any(use.problem is None for use in uses):
        lines.append("pyproject.toml already has every kernel and signature that it can name.")
    if problems := _listed(uses, [use.problem for use in uses]):
        lines += _section("Could not be named, and left out:", problems)
        lines.append("`cubinet record --capture DIR -- COMMAND` stores kernels that have no name.")
    return lines or [_NOTHING]


def of_captures(folder: str, new: int, total: int, uses: list[Use]) -> list[str]:
    if not (uses or new):
        return [_NOTHING]
    return [
        f"{folder} holds {total} capture{'s' * (total != 1)}, {new or 'none'} of them new.",
        *_section("Could not be captured:", _listed(uses, [use.problem for use in uses])),
        *_section(
            "Captured, but these will not replace the JIT:",
            _listed(uses, [use.remark for use in uses]),
        ),
    ]


def show(lines: list[str], status: int) -> None:
    if status:
        lines = [*lines, "The command failed or was stopped, so it may have missed some."]
    console.console().print(console.printable("\n".join(lines)), soft_wrap=True)


def _listed(uses: list[Use], reasons: list[str | None]) -> list[str]:
    """Each kernel with its reason, and below that its signatures."""
    kernels: dict[str, set[str]] = {}
    for use, reason in zip(uses, reasons, strict=True):
        if reason:
            kernels.setdefault(f"{use.where}: {use.name}: {reason}", set()).add(use.given)
    return [
        line
        for kernel, signatures in sorted(kernels.items())
        for line in (kernel, *(f"    {text}" for text in sorted(signatures) if text))
    ]


def _section(title: str, items: Iterable[str]) -> list[str]:
    lines = [f"  {item}" for item in items]
    return [title, *lines] if lines else []
