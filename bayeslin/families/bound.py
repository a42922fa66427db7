"""Families whose likelihood needs more of a data set than each row's number."""

from abc import abstractmethod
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

    def couple(self, information: Floats, t: Floats, eta: Floats, s: Floats) -> None:
        """Complete, in place, the information that the rows' `derivatives` sum to.

        `t` holds the design, one column per row.
        """

    @abstractmethod
    def symbolic_terms(self, pt: Any, given: dict[str, Any], eta: Any, *values: Any) -> Any:
        """Each row's share of the log likelihood, per unit of weight, as a PyTensor graph."""

    def distribution(self, pm: Any, eta: Any, trials: Any, *values: Any) -> tuple[Any, dict]:
        raise TypeError(f"The {self.name} family's graph is its `symbolic_terms`.")
