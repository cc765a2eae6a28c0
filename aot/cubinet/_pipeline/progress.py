"""What a build shows: a progress bar, then its warnings and a summary."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box, filesize
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Table

from .._model.manifest import Image, Manifest
from .._model.program import Advice
from .._support.console import console, warn


@contextmanager
def progress_bar(module: str) -> Iterator[Callable[[str, int, int], None]]:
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
    task = bar.add_task(f"Importing {module}", total=None)

    def progress(stage: str, done: int, total: int) -> None:
        description = f"{stage} {module}"
        bar.update(task, description=description, completed=done, total=total, refresh=True)

    with bar:
        yield progress


def report(manifest: Manifest, advice: list[Advice]) -> None:
    for note in advice:
        place = ":".join(str(part) for part in (note.file, note.line) if part)
        warn(f"{place}: {note.message}" if place else note.message)
    console().print(_summary(manifest))


def _summary(manifest: Manifest) -> Table:
    rows: dict[str, tuple[int, list[Image]]] = {}
    for name, kernel in manifest["kernels"].items():
        variants = [v for signature in kernel["signatures"] for v in signature["variants"]]
        rows[name] = len(kernel["signatures"]), [image for v in variants for image in v["images"]]
    rows |= {name: (1, function["images"]) for name, function in manifest["functions"].items()}
    signatures = sum(count for count, _ in rows.values())
    size = _stored_size([image for _, images in rows.values() for image in images])

    table = Table(title=manifest["module"], box=box.SIMPLE, show_footer=True)
    table.add_column("Kernel", "Total", overflow="fold")
    table.add_column("Signatures", str(signatures), justify="right")
    table.add_column("Architectures", overflow="fold")
    table.add_column("Size", filesize.decimal(size), justify="right", no_wrap=True)
    for name, (count, images) in rows.items():
        architectures = " ".join(dict.fromkeys(image["architecture"] for image in images))
        size = _stored_size(images)
        table.add_row(name, str(count), architectures, filesize.decimal(size))
    return table


def _stored_size(images: list[Image]) -> int:
    """The bytes that they take in a bundle, where a table that several hold is stored once."""
    tables = {cut["sha256"]: cut["size"] for image in images for cut in image.get("tables", ())}
    return sum(image.get("stored", image["size"]) for image in images) + sum(tables.values())
