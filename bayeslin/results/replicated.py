"""What the results of all studies of one model share."""

from dataclasses import dataclass

import pandas as pd

from bayeslin.arguments import whole
from bayeslin.results.display import Displayed
from bayeslin.studies.jobs import Job


@dataclass(frozen=True, eq=False, repr=False)
class Replicated(Displayed):
    replicates: pd.DataFrame
    _job: Job

    @property
    def level(self) -> float:
        return self._job.level

    @property
    def seed(self) -> int:
        return self._job.seed

    def data(self, replicate: int) -> pd.DataFrame:
        """The table that this replicate was fitted to."""
        last = int(self.replicates["replicate"].max())
        return self._job.table(whole("replicate", replicate, least=0, most=last))
