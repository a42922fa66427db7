"""A folder that keeps a study's finished replicates: a JSON manifest and Parquet parts."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd

from bayeslin import __version__
from bayeslin.arguments import checked_seed
from bayeslin.errors import InputError, warn
from bayeslin.files import PathLike, replacing
from bayeslin.studies import format_1
from bayeslin.studies.fingerprints import fingerprint

FORMAT = 2
"""Format 1 has the same files, with other kinds of interval."""
MANIFEST = "bayeslin-checkpoint.json"


class Checkpoint:
    """Opening one writes nothing, so a study that fails at its start leaves the folder free."""

    def __init__(self, folder: PathLike) -> None:
        if not isinstance(folder, str | os.PathLike) or not str(folder):
            raise InputError(f"checkpoint must be the path of a folder; got {folder!r}.")
        self.folder = Path(folder).expanduser().resolve()
        try:
            self._manifest = self._read_manifest()
        except OSError as error:
            raise self._refusal(f"cannot be read as a folder ({error.strerror})") from error
        self._study: dict[str, Any] = {}

    @property
    def from_format_1(self) -> bool:
        """Whether bayeslin 0.1.0 began this study."""
        manifest = self._manifest or {}
        return manifest.get("format") == 1 or "format_1" in manifest

    def seed(self, given: int | None) -> int:
        """The user's seed; failing that, the stored one; failing that, a fresh one."""
        stored = self._manifest["study"].get("seed") if self._manifest else None
        return checked_seed(stored if given is None else given)

    def resume(
        self, study: Mapping[str, Any], job: Callable[[range], pd.DataFrame]
    ) -> list[pd.DataFrame]:
        """The stored rows, if they belong to the study with these settings and this first job."""
        self._study = {
            name: value if isinstance(value, str | int | float) else fingerprint(value)
            for name, value in study.items()
        }
        if self._manifest is None:
            return []
        stored = self._manifest["study"]
        changed = [name for name in self._study if stored.get(name) != self._study[name]]
        if self._manifest["format"] == 1 and changed == [format_1.PYMC_DIGEST]:
            parts = self._read_parts(self._manifest)
            if parts and format_1.reproduced(pd.concat(parts), job):
                return parts
        if changed:
            shown = [
                f"{name} (it has {stored[name]})"
                if name in stored and self._study[name] is study[name]
                else name
                for name in (["kind"] if "kind" in changed else changed)
            ]
            raise self._refusal(f"holds a study with a different {', '.join(shown)}")
        return self._read_parts(self._manifest)

    def write(self, rows: pd.DataFrame) -> None:
        """Add a part. It appears whole or not at all, and no earlier part is touched."""
        if self._manifest is None or self._manifest["format"] == 1:
            # The new number stops bayeslin 0.1.0 from pooling the two formats' intervals.
            earlier = {"format_1": self._manifest["study"]} if self._manifest else {}
            manifest = {"format": FORMAT, "bayeslin": __version__, "study": self._study} | earlier
            with replacing(self.folder / MANIFEST) as scratch, scratch.open("w") as file:
                json.dump(manifest, file, indent=2)
                file.flush()
                os.fsync(file.fileno())  # A lost part is computed again; this could not be.
            self._manifest = manifest
        rows = rows.copy(deep=False)
        rows.attrs = {"format": FORMAT, "study": self._study}
        with replacing(self.folder / f"part-{uuid4().hex}.parquet") as scratch:
            rows.to_parquet(scratch, index=False, write_page_checksum=True)

    def _read_manifest(self) -> dict[str, Any] | None:
        if not self.folder.exists():
            return None
        names = sorted(path.name for path in self.folder.iterdir() if path.name[0] != ".")
        if not names:
            return None
        if MANIFEST not in names:
            raise self._refusal(f"holds other files, such as {names[0]}, and no {MANIFEST}")
        try:
            manifest = json.loads((self.folder / MANIFEST).read_bytes())
            if manifest["format"] in (1, FORMAT):
                return {**manifest, "study": dict(manifest["study"])}
        except (ValueError, KeyError, TypeError) as error:
            raise self._refusal(f"has a damaged {MANIFEST}") from error
        raise InputError(
            f"The checkpoint {self.folder} has format {manifest['format']}, and this bayeslin "
            f"reads 1 and {FORMAT}. Upgrade bayeslin, or give a new folder. Nothing was changed."
        )

    def _read_parts(self, manifest: Mapping[str, Any]) -> list[pd.DataFrame]:
        paths = sorted(self.folder.glob("part-*.parquet"))
        return [rows for path in paths if (rows := self._read_part(path, manifest)) is not None]

    def _read_part(self, path: Path, manifest: Mapping[str, Any]) -> pd.DataFrame | None:
        try:
            rows = pd.read_parquet(path, page_checksum_verification=True)
        except (ValueError, OSError):
            path.rename(path.with_suffix(".damaged"))
            warn(
                f"{path} is damaged. It was renamed to end in .damaged, and its replicates are "
                "being computed again."
            )
            return None
        label, rows.attrs = rows.attrs, {}
        if label.get("study", {}) not in (manifest["study"], manifest.get("format_1")):
            raise self._refusal(f"holds {path.name}, which is from another study")
        return rows if "format" in label else rows.assign(**{format_1.STORED: 1.0})

    def _refusal(self, cause: str) -> InputError:
        return InputError(
            f"The checkpoint {self.folder} {cause}. Nothing was changed; to start afresh, give a "
            "new or empty folder."
        )
