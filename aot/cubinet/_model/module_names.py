"""What `cubinet init` and `cubinet record` both know when they name a project's first module."""

import re
from pathlib import Path

# A file with all of these lists a folder of its package, and makes file names from the entries.
_LISTING = (
    rb"\b(?:iterdir|listdir|scandir|iter_modules|walk_packages)\(",
    rb"__file__|__path__",
    rb"""\}\.py["']|%s\.py["']|(?:\+|with_suffix\()\s*["']\.py["']""",
)


def identifier(name: str) -> str:
    return re.sub(r"\W+|^(?=\d)", "_", name).lower()


def has_room(package: Path) -> bool:
    """Whether a module may go inside this package.

    Some packages take each entry of their folder for a Python file, and read it as they are
    imported. A module is a folder, and would end that import.
    """
    texts = (path.read_bytes() for path in package.glob("*.py") if path.is_file())
    return not any(all(re.search(sign, text) for sign in _LISTING) for text in texts)
