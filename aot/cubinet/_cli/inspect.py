"""Show what a wheel holds, and what a machine would run. Runs none of the wheel's code."""

import argparse
import io
import json
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich import filesize

from cubinet_runtime import images, wording

from .._inspect import summary, wheel_reader
from .._model import architectures
from .._support import console
from .._support.errors import BuildError, context

_COLUMNS = "    {:<12}{:>10}{:>11}{:>8}{:>7}{:>8}{:>11}  {}"
_HEADINGS = "Image", "Size", "Registers", "Shared", "Local", "Spills", "Max block", "Needs"
_RESOURCES = "registers", "shared", "local", "spills", "max_threads"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "wheel",
        metavar="WHEEL",
        type=Path,
        help=f"at most {wheel_reader.MAX_UNPACKED >> 30} GiB when unpacked",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--gpu", metavar="ARCH", type=_gpu, help="the machine's GPU: sm_86 or 8.6")
    parser.add_argument(
        "--driver",
        metavar="VERSION",
        type=_driver,
        help="its driver, as nvidia-smi shows it: 12.4 or 550.54 (default: the newest)",
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.driver and not arguments.gpu:
        raise BuildError("--driver goes with --gpu, as in: --gpu sm_86 --driver 12.4")
    no_jit = images.jit_refused()
    machine = arguments.gpu and summary.Machine(arguments.gpu, arguments.driver, no_jit)
    wheel = wheel_reader.read(arguments.wheel)
    with context(str(arguments.wheel)), wheel_reader.trusting_manifest():
        report = summary.report(wheel, machine)
        if arguments.json:
            text = json.dumps(report, indent=1)
        else:
            text = "\n".join(line.replace("\n", "\\n").rstrip() for line in _lines(report))
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout is sys.__stdout__:
        sys.stdout.reconfigure(errors="backslashreplace")
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` is no error
    print(console.printable(text))


def _gpu(text: str) -> tuple[int, int]:
    try:
        capabilities = {each.capability for each in architectures.parse(text)}
    except BuildError:
        capabilities = set()
    if len(capabilities) != 1 or (0, 0) in capabilities:
        raise argparse.ArgumentTypeError(f"must be one GPU, such as sm_86 or 8.6, not {text!r}")
    return capabilities.pop()


def _driver(text: str) -> tuple[int, int]:
    """The CUDA version that a driver supports, from that version or from the driver's own."""
    if cuda := re.fullmatch(r"(?i)\s*(?:cuda\s*)?(\d\d?)(?:\.(\d\d?)(?:\.\d+)?)?\s*", text):
        return int(cuda[1]), int(cuda[2] or 0)
    if branch := re.fullmatch(r"(?i)\s*r?(\d{3})(\.\d+){0,2}\s*", text):
        reached = [cuda for cuda, first in images.DRIVERS.items() if first <= int(branch[1])]
        return max(reached, default=(11, 8))
    raise argparse.ArgumentTypeError(f"must look like 12.4 or 550.54, not {text!r}")


def _lines(report: dict[str, Any]) -> Iterator[str]:
    yield f"{report['wheel']}, {filesize.decimal(report['size'])}"
    if machine := report.get("machine"):
        driver = (
            f"a driver for {_needs(machine['driver'])}" if machine["driver"] else "a new driver"
        )
        yield f"On {machine['gpu']} with {driver}"
    for module in report["modules"]:
        tools = ", ".join(map(" ".join, module["tools"].items()))
        yield ""
        yield f"Module {module['module']}"
        yield f"  Architectures: {' '.join(module['architectures'])}"
        if module["options"].get("check"):
            yield "  Checked: built with --check, for tests only. It always runs on the CPU."
        yield f"  Oldest driver: {_needs(module['oldest_driver']) or 'none: it has no GPU kernel'}"
        yield f"  Built with: {tools}"
        if packages := module.get("packages"):
            yield f"  Kernels from: {', '.join(map(' '.join, packages.items()))}"
        for kernel in module["kernels"].values():
            yield from _heading("Kernel", kernel)
            for signature in kernel["signatures"]:
                yield from _signature(kernel, signature)
        for function in module["functions"].values():
            yield from _heading("Device function", function)
            yield f"  {function['text']}"
            yield from _table(function["images"])


def _heading(kind: str, entry: dict[str, Any]) -> Iterator[str]:
    names = [argument["name"] for argument in entry["arguments"]]
    if ufunc := entry.get("ufunc"):
        kind = "Reduction" if ufunc["kind"] == "reduce" else "Ufunc"
        names = names[: ufunc["inputs"]]
    arguments = ", ".join(names)
    yield ""
    yield f"{kind} {entry['name']}({arguments}), from {entry['file']}:{entry['line']}"
    if entry.get("over"):
        yield f"  Threads cover {', '.join(entry['over'])}"
    if entry.get("grid"):
        yield f"  Blocks cover {', '.join(entry['grid'])}"
    if entry.get("outputs"):
        yield f"  Returns {', '.join(entry['outputs'])}"
    if entry.get("block") and not ufunc:
        yield f"  Needs the block {tuple(entry['block'])}"
    for name, value in entry["captured"].items():
        yield f"  Captured {name} = {value}"


def _signature(kernel: dict[str, Any], signature: dict[str, Any]) -> Iterator[str]:
    names = [argument["name"] for argument in kernel["arguments"]]
    for variant in signature["variants"]:
        named = f", variant {variant['name']}" * (len(signature["variants"]) > 1)
        yield f"  {signature['text']}{named}{', cooperative' * signature['cooperative']}"
        if len(signature["variants"]) > 1:
            yield f"    {variant['summary']}{' Tuning chose it.' * variant.get('tuned', False)}"
        for number, clause in enumerate(wording.conditions_in_words(variant["conditions"], names)):
            yield f"    {' and' if number else 'When'} {clause}"
        if (choice := variant.get("choice")) is None:
            yield from _table(variant["images"])
        elif choice["image"]:
            yield f"    Runs {choice['image']}: {choice['reason']}"
            yield from _table(
                [i for i in variant["images"] if i["architecture"] == choice["image"]]
            )
        elif variant is signature["variants"][-1]:
            yield f"    Cannot run: {choice['reason']}"
        else:
            yield f"    Gives way to the next variant: {choice['reason']}"
        if choice and not str(choice["image"]).startswith("sm"):
            yield from (f"      not {name}: {why}" for name, why in choice["rejected"].items())
    if notes := signature.get("notes"):
        yield f"  Notes on {signature['text']}"
        yield from (f"    {note}" for note in notes)


def _table(listed: list[dict[str, Any]]) -> Iterator[str]:
    yield _COLUMNS.format(*_HEADINGS)
    for image in listed:
        resources = (image.get("resources", {}).get(name, "-") for name in _RESOURCES)
        size, needs = filesize.decimal(image["size"]), _needs(image.get("oldest_driver"))
        yield _COLUMNS.format(image["architecture"], size, *resources, needs)


def _needs(driver: dict[str, Any] | None) -> str:
    if driver is None:
        return ""
    return f"CUDA {driver['cuda']}" + (f" (driver {driver['driver']})" if driver["driver"] else "")
