"""Compile a module with a progress bar, then show its warnings and a summary."""

from rich import box, filesize
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Table

from .._frontends import Frontend
from .._model.manifest import Image, Manifest
from .._model.settings import ModuleSettings, Settings
from .._support.console import console, warn
from .compilation import Module, compile_module


def compile_and_report(
    settings: Settings, module: ModuleSettings, jobs: int | None, frontend: Frontend
) -> Module:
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
        compiled = compile_module(settings, module, jobs=jobs, progress=progress, frontend=frontend)
    for note in compiled.advice:
        place = ":".join(str(part) for part in (note.file, note.line) if part)
        warn(f"{place}: {note.message}" if place else note.message)
    terminal.print(_summary(compiled.manifest))
    return compiled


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
