"""The file: ArviZ's groups, and one more for what ArviZ does not know."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bayeslin import __version__
from bayeslin.archive import integrity
from bayeslin.errors import InputError
from bayeslin.files import PathLike, replacing

FORMAT = 2
"""Raise this when what is stored changes. Every earlier format must still be read."""
_FIRST_SEALED_FORMAT = 2
GROUP = "bayeslin"
MAX_BYTES = 16_000_000_000
"""Of arrays. They are all held in memory, and a small file can claim arrays of any size."""


@dataclass(frozen=True, eq=False)
class Contents:
    """JSON `facts` and numeric `arrays`. Users' text goes in `facts`, never in a name."""

    facts: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


def write(path: PathLike, groups: xr.DataTree, contents: Contents) -> None:
    variables = {
        name: ([f"axis{k}_{length}" for k, length in enumerate(values.shape)], values)
        for name, values in contents.arrays.items()
    }
    facts = json.dumps(contents.facts, default=_plain_number)
    tree = groups.copy()
    tree[GROUP] = xr.Dataset(
        variables, attrs={"format": FORMAT, "release": __version__, "facts": facts}
    )
    # The seal covers everything, but only `load` tests it. These protect ArviZ's readers too.
    checksums = {
        node.path: {
            name: {"fletcher32": True}
            for name, each in node.data_vars.items()
            if each.ndim and each.size and each.dtype.kind in "biuf"
        }
        for node in tree.subtree
    }
    if tree.nbytes > MAX_BYTES:
        raise InputError(
            f"Cannot write {path}: the fit holds {tree.nbytes:,} bytes, above the limit of "
            f"{MAX_BYTES:,}. Delete the largest groups of fit.idata, or fit with fewer draws."
        )
    # The file is built in memory, because HDF5 crashes the interpreter when a write fails. The
    # buffer is ours: xarray's comes as a view, which crashes Python 3.12 if a traceback holds it.
    buffer = BytesIO()
    try:
        tree.to_netcdf(buffer, engine="h5netcdf", encoding=checksums)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot write {path}: fit.idata holds something that NetCDF cannot. {error}"
        ) from error
    body = buffer.getvalue()
    with replacing(_path(path)) as scratch, scratch.open("wb") as file:
        file.write(body)
        file.write(integrity.seal(body))


@contextmanager
def reading(path: PathLike) -> Iterator[tuple[xr.DataTree, Contents]]:
    """Yield ArviZ's groups and the contents. Whatever goes wrong in the block names the file."""
    source = _path(path)
    try:
        yield _read(source)
    except InputError as error:
        raise InputError(f"Cannot load {path}: {error}") from error
    # A damaged file makes HDF5, JSON and NumPy each fail in its own way.
    except Exception as error:
        raise InputError(
            f"Cannot load {path}: it is not a whole file written by fit.save. Copy it again, or "
            f"check the path. ({type(error).__name__}: {error})"
        ) from error


def _read(path: Path) -> tuple[xr.DataTree, Contents]:
    if not path.is_file():
        raise InputError("there is no such file. Check the path.")
    sealed = integrity.is_sealed(path)
    if not sealed:
        integrity.check_unsealed(path)
    with xr.open_datatree(path, engine="h5netcdf", phony_dims="sort") as tree:
        if GROUP not in tree.children:
            raise InputError("it was not written by fit.save. For ArviZ's own, use az.from_netcdf.")
        attrs = tree[GROUP].attrs
        if attrs["format"] > FORMAT:
            raise InputError(
                f"it has format {attrs['format']}, from bayeslin {attrs['release']}, and this "
                f"release reads formats up to {FORMAT}. Upgrade bayeslin."
            )
        if attrs["format"] >= _FIRST_SEALED_FORMAT and not sealed:
            raise integrity.DamageError("its checksum is missing")
        if tree.nbytes > MAX_BYTES:
            raise InputError(f"it holds {tree.nbytes:,} bytes, above the limit of {MAX_BYTES:,}.")
        tree.load()
    arrays = {str(name): each.values for name, each in tree[GROUP].data_vars.items()}
    return tree.drop_nodes(GROUP), Contents(json.loads(attrs["facts"]), arrays)


def _path(path: object) -> Path:
    try:
        return Path(path).expanduser()  # type: ignore[arg-type]
    except TypeError as error:
        raise InputError(f"path must be a file's path; got {type(path).__name__}.") from error


def _plain_number(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else float(value)
