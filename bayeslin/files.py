"""Writing a file so that a failure leaves the earlier one intact."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from bayeslin.errors import InputError

type PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place once the block has succeeded."""
    final = Path(path).expanduser().resolve()
    scratch = final.with_name(f".{uuid4().hex}.partial{final.suffix}")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            # Some file systems report a full disk only when the bytes are flushed.
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            if final.exists():
                scratch.chmod(final.stat().st_mode)
            scratch.replace(final)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
