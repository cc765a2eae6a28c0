"""MkDocs hooks that make a site of pages which are written to be read in the repository.

The README becomes the home page. A file outside docs/ that a page links to becomes a page under
source/. MkDocs then checks those links as it does all others.
"""

import posixpath
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
HOME = "index.md"
# Code is matched too, so that `k[grid](x)` is not taken for a link.
LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?!\w+:)(?P<path>[^)#\s]+)", re.DOTALL)
# The marks on a fence that tests/docs/test_examples.py reads.
MARKED_FENCE = re.compile(r"^( *```\w+) (?:file=(\S+)|run)$", re.MULTILINE)


def on_files(files: Any, config: Any) -> None:
    files.append(File.generated(config, HOME, abs_src_path=str(ROOT / "README.md")))
    linked = {
        _target(page.src_uri, match["path"])
        for page in files.documentation_pages()
        for match in LINK.finditer(page.content_string)
        if match["path"]
    }
    for path in sorted(linked):
        if _uri(path).startswith("source/") and (ROOT / path).is_file():
            files.append(File.generated(config, _uri(path), content=_listing(path)))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    uri = page.file.src_uri

    def relink(match: re.Match[str]) -> str:
        if not match["path"]:
            return match[0]
        target = _uri(_target(uri, match["path"]))
        return "](" + posixpath.relpath(target, posixpath.dirname(uri) or ".")

    if uri.startswith("source/"):
        return markdown
    titled = MARKED_FENCE.sub(lambda m: f'{m[1]} title="{m[2]}"' if m[2] else m[1], markdown)
    return LINK.sub(relink, titled)


def _target(page: str, link: str) -> str:
    """The file that a page's link names, from the repository's root."""
    folder = "" if page == HOME else posixpath.join("docs", posixpath.dirname(page))
    return posixpath.normpath(posixpath.join(folder, link))


def _uri(path: str) -> str:
    """Where a file of the repository is in the site."""
    if path == "README.md":
        return HOME
    return path.removeprefix("docs/") if path.startswith("docs/") else f"source/{path}.md"


def _listing(path: str) -> str:
    text, language = (ROOT / path).read_text(encoding="utf-8"), Path(path).suffix[1:] or "text"
    return f"---\nsearch:\n  exclude: true\n---\n# `{path}`\n\n`````{language}\n{text}`````\n"
