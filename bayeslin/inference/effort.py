"""How hard the engines work."""

from dataclasses import dataclass

WORST_ERROR = 0.05
"""Past this Monte Carlo error in a 95% endpoint, in posterior sds, NUTS takes over."""


@dataclass(frozen=True)
class Effort:
    tolerance: float
    """The Monte Carlo error sought in a 95% endpoint, in posterior sds."""
    skewness: float
    """The largest skewness at which four moments may stand for a marginal."""
    starts: int
    """Further starting points, where the likelihood can have several modes."""
    pairs: int
    """The most antithetic pairs of draws."""
    uneven: float = 3.0
    """The variance of the weights beyond which moments are not taken from them."""
    binned: bool = False
    """Whether a table may come from binned draws, which are coarse beyond the 99.9% interval."""
    chains: int = 4
    draws: int = 1000
    tune: int = 300
    cores: int | None = None
    seldom: bool = False
    """Whether a study needs NUTS too seldom to repay the compiling of its fastest gradients."""
    depth: int = 10
    """NUTS doubles a trajectory at most this often."""

    def budget(self, cost: int) -> int:
        """The most pairs for a density whose one evaluation takes about `cost` operations."""
        return max(min(self.pairs, 2_000_000_000 // cost), 1024)


FIT = Effort(tolerance=0.01, skewness=0.15, starts=40, pairs=2**17)
REPLICATE = Effort(
    0.04, 0.35, starts=3, pairs=2**15, uneven=100, binned=True, chains=2, draws=500, cores=1
)
