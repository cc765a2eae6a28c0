"""Options that several subcommands share."""

import argparse
from pathlib import Path


def add_project(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "project",
        metavar="DIR",
        nargs="?",
        type=Path,
        default=Path(),
        help="the folder with pyproject.toml (default: this one)",
    )


def add_architectures(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--arch", metavar="LIST", help='architectures, such as "sm_80,sm_90,compute_90", or "none"'
    )


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--jobs", metavar="N", type=_positive, help="worker processes (default: one for each core)"
    )


def _positive(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"must be a positive whole number, not {text!r}")
    return int(text)
