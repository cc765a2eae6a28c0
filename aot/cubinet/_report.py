"""What a build tells its author. All of it goes to the standard error stream."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box, filesize
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Table

from ._errors import BuildError
from ._manifest import Image, Manifest
from ._settings import ModuleSettings, Settings

if TYPE_CHECKING:
    from ._frontend import Process
    from ._pipeline import Module


def console(*, stderr: bool = True) -> Console:
    """A console that prints names and paths as they are."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """`text` without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


@contextmanager
def exit_on_error() -> Iterator[None]:
    try:
        yield
    except (BuildError, OSError) as error:
        _say("error", "bold red", str(error))
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def compile_and_report(
    settings: Settings, module: ModuleSettings, jobs: int | None, front_end: "Process"
) -> "Module":
    from ._pipeline import compile_module  # slow to import, and most callers only report

    terminal = console()
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    # It draws only when told to, because a refresh thread would not survive the workers' forks.
    bar = Progress(
        *columns,
        console=terminal,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not terminal.is_terminal,
    )
    task = bar.add_task(f"Importing {module.name}", total=None)

    def progress(stage: str, done: int, total: int) -> None:
        description = f"{stage} {module.name}"
        bar.update(task, description=description, completed=done, total=total, refresh=True)

    with bar:
        compiled = compile_module(
            settings, module, jobs=jobs, progress=progress, front_end=front_end
        )
    for note in compiled.advice:
        place = ":".join(str(part) for part in (note.file, note.line) if part)
        warn(f"{place}: {note.message}" if place else note.message)
    terminal.print(_summary(compiled.manifest))
    return compiled


def warn(message: str) -> None:
    _say("warning", "bold yellow", message)


def _say(label: str, style: str, message: str) -> None:
    terminal = console()
    terminal.print(f"{label}: ", style=style, end="")
    terminal.print(printable(message), soft_wrap=True)


def _summary(manifest: Manifest) -> Table:
    rows: dict[str, tuple[int, list[Image]]] = {}
    for name, kernel in manifest["kernels"].items():
        variants = [v for signature in kernel["signatures"] for v in signature["variants"]]
        rows[name] = len(kernel["signatures"]), [image for v in variants for image in v["images"]]
    rows |= {name: (1, function["images"]) for name, function in manifest["functions"].items()}
    signatures = sum(count for count, _ in rows.values())
    size = sum(image["size"] for _, images in rows.values() for image in images)

    table = Table(title=manifest["module"], box=box.SIMPLE, show_footer=True)
    table.add_column("Kernel", "Total", overflow="fold")
    table.add_column("Signatures", str(signatures), justify="right")
    table.add_column("Architectures", overflow="fold")
    table.add_column("Size", filesize.decimal(size), justify="right", no_wrap=True)
    for name, (count, images) in rows.items():
        architectures = " ".join(dict.fromkeys(image["architecture"] for image in images))
        size = sum(image["size"] for image in images)
        table.add_row(name, str(count), architectures, filesize.decimal(size))
    return table
