"""The check that every command makes of its output paths."""

import os
from pathlib import Path

from bayeslin.errors import InputError


def refuse_unsafe(source: Path, outputs: list[Path]) -> None:
    """Before any work: no output may be the input, another output, or impossible to write."""
    taken = {os.path.realpath(source)}
    for path in outputs:
        try:
            final = path.expanduser().resolve()
            folder = next(each for each in final.parents or [final] if each.exists())
            exists = final.exists()
            same = exists and source.exists() and final.samefile(source)
        except (OSError, RuntimeError) as error:
            raise InputError(f"Cannot write {path}: {error}.") from None
        if same or str(final) in taken:
            raise InputError(f"{path} is the input or another output, and would be overwritten.")
        taken.add(str(final))
        if exists and not final.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        if not folder.is_dir():
            raise InputError(f"Cannot write {path}: {folder} is not a folder.")
        if not os.access(folder, os.W_OK | os.X_OK) or (exists and not os.access(final, os.W_OK)):
            raise InputError(f"Cannot write {path}: permission denied.")
