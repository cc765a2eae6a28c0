"""Write results so that a failure leaves no part of one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def scratch_in(out: Path) -> Iterator[Path]:
    """A folder from which a finished file moves to `out` in one step."""
    out = out.absolute()
    made = [folder for folder in (out, *out.parents) if not folder.exists()]
    out.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=out, prefix=".partial-") as scratch:
            yield Path(scratch)
    except BaseException:
        with suppress(OSError):
            for folder in made:
                folder.rmdir()
        raise
