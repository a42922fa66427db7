"""A study's rows as they arrive: kept, checked for a plain mistake, and checkpointed."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Mask
from bayeslin.errors import InputError, warn
from bayeslin.studies.checkpoints import Checkpoint
from bayeslin.studies.rows import assembled, check_size, stacked

TRIALS = 20
"""A method that raises in this many first replicates, spread over all cells, is a mistake."""


class Ledger:
    def __init__(self, cells: int, replicates: int, checkpoint: Checkpoint | None) -> None:
        check_size(cells * replicates)
        self._cells, self._replicates, self._checkpoint = cells, replicates, checkpoint
        self._done = np.zeros((cells, replicates), dtype=bool)
        self._frames: list[pd.DataFrame] = []
        self._saved = 0
        self._started, self._next_save = time.monotonic(), 0.0
        self._widths: dict[int, float] = {}
        self._working: set[Any] = set()
        self._failures: dict[Any, dict[tuple[int, int], str]] = {}
        self.aim(replicates)

    def aim(self, count: int) -> Mask:
        """Which of each cell's first `count` replicates are missing. `left` now counts those."""
        missing = ~self._done[:, :count]
        self._count, self.total, self.left = count, missing.size, missing.sum(axis=1)
        return missing

    @property
    def sound(self) -> bool:
        """Whether every method has worked at least once."""
        return bool(self._working) and not self._failures

    def restore(self, parts: Sequence[pd.DataFrame]) -> None:
        for rows in parts:
            self._keep(rows)
            self._working.update(_methods(rows).unique())
        self._saved = len(self._frames)

    def add(self, rows: pd.DataFrame) -> None:
        self._keep(rows)
        cell = rows["cell"].iat[0]
        self.left[cell] = self._count - np.count_nonzero(self._done[cell, : self._count])
        if cell not in self._widths:
            self._widths[cell] = len(rows) / rows["replicate"].nunique()
            unseen = (self._cells - len(self._widths)) * min(self._widths.values())
            check_size((sum(self._widths.values()) + unseen) * self._replicates)
        if not self.sound:
            self._watch(rows)
        if time.monotonic() >= self._next_save:
            self.save()

    def _keep(self, rows: pd.DataFrame) -> None:
        """Each replicate once. A batch's overhang is kept too, for a checkpoint to extend."""
        cell, replicate = rows["cell"].to_numpy(), rows["replicate"].to_numpy()
        within, new = replicate < self._replicates, np.ones(len(rows), dtype=bool)
        new[within] = ~self._done[cell[within], replicate[within]]
        self._done[cell[within], replicate[within]] = True
        self._frames.append(rows if new.all() else rows[new])

    def _watch(self, rows: pd.DataFrame) -> None:
        """It waits for each cell's first replicates, since failures arrive sooner than fits."""
        methods, raised = _methods(rows), _raised(rows)
        self._working.update(methods[~raised].unique())
        for method in self._working:
            self._failures.pop(method, None)
        depth = math.ceil(TRIALS / self._cells)
        for index in rows.index[raised & ~methods.isin(self._working)]:
            errors = self._failures.setdefault(methods[index], {})
            if (replicate := rows.at[index, "replicate"]) < depth:
                errors[rows.at[index, "cell"], replicate] = rows.at[index, "error"]
            if len(errors) == depth * self._cells:
                raise _mistake(methods[index], errors[0, 0])

    def save(self) -> None:
        """Saves grow rarer, so that a crash costs a twentieth of the time run, or a minute."""
        if self._checkpoint and self.sound and self._saved < len(self._frames):
            self._checkpoint.write(stacked(self._frames[self._saved :]))
            self._saved, now = len(self._frames), time.monotonic()
            self._next_save = now + min(max((now - self._started) / 20, 1), 60)

    def rows(self, count: int) -> pd.DataFrame:
        return assembled(self._frames, count)

    def table(self, count: int) -> pd.DataFrame:
        """The study's result. The replicates that raised get one warning between them."""
        troubled = [rows[rows["replicate"] < count] for rows in self._frames if "error" in rows]
        failures = [rows[raised] for rows in troubled if (raised := _raised(rows)).any()]
        if failures:
            failed, total = stacked(failures), self._cells * count
            for method, errors in failed["error"].groupby(_methods(failed), observed=True):
                if len(errors) == total:
                    raise _mistake(method, errors.iloc[0])
            lost = len(failed.drop_duplicates(["cell", "replicate"]))
            warn(
                f"{lost:,} of {total:,} replicates raised an error, and count as misses; see the "
                f"error column. The commonest is {failed['error'].mode()[0]}"
            )
        return self.rows(count)


def _methods(rows: pd.DataFrame) -> pd.Series:
    return rows["method"] if "method" in rows else pd.Series("", rows.index)


def _raised(rows: pd.DataFrame) -> pd.Series:
    return rows["target"].isna() if "target" in rows else pd.Series(True, rows.index)


def _mistake(method: Any, error: str) -> InputError:
    whose = f" of method {method!r}" if method else ""
    return InputError(f"Every replicate{whose} that was tried has failed. The first raised {error}")
