"""Families whose likelihood needs more of a data set than each row's number."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families.base import Family


class Bound(Family):
    """`given` binds it to a batch of data sets: to their censoring, say, or their risk sets.

    Its methods then take whole rows, in their own order. The batch runs along the last axis but
    one, unless it is a batch of one.
    """

    plain = False
    recedes_by_row: ClassVar[bool] = True
    """Whether `recession` tells where the likelihood rises for ever. If not, its curvature must."""

    def take(self, members: Ints | Mask) -> Self:
        return self

    def score(self, y: Floats, eta: Floats, s: Floats) -> Floats:
        return self.scores(y, eta, s)[0]

    def scores(self, y: Floats, eta: Floats, s: Floats) -> Sequence[Floats]:
        """The first of `derivatives`. Worth overriding where the second are costly."""
        return self.derivatives(y, eta, s).score

    def couple(self, information: Floats, t: Floats, eta: Floats, s: Floats) -> None:
        """Complete, in place, the information that the rows' `derivatives` sum to.

        `t` holds the design, one column per row.
        """

    def symbolic_terms(self, pt: Any, given: dict[str, Any], eta: Any, *values: Any) -> Any:
        """Each row's log density as a PyTensor graph, where the likelihood is a sum over rows."""
        raise NotImplementedError

    def symbolic_log_likelihood(
        self, pt: Any, given: dict[str, Any], eta: Any, *values: Any
    ) -> Any:
        """`given` holds the model's data, with the family's own `arrays`."""
        return (self.symbolic_terms(pt, given, eta, *values) * given.get("frequency", 1)).sum(-1)

    @property
    def fallback(self) -> tuple[float, float]:
        """The centre and the unit of the weak prior on a separated predictor."""
        return 0.0, 1.0

    def distribution(self, pm: Any, eta: Any, trials: Any, *values: Any) -> tuple[Any, dict]:
        raise TypeError(f"The {self.name} family's graph is its `symbolic_log_likelihood`.")
