"""What a report must know of a model before it can weigh the evidence about its intervals."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Traits:
    """The defaults describe a model that tells nothing of its rows."""

    formula: str = ""
    family: str = ""
    keywords: Mapping[str, Any] = field(default_factory=dict)
    """Those of `Model` that differ from their defaults."""
    cells: float = math.inf
    """Rows times coefficients, where that is about what a replicate costs."""
    cluster: str = ""
    n_clusters: int = 0
    ignores_clusters: bool = False
    """Whether the likelihood takes rows of one cluster as independent."""
    sampling_weights: bool = False
    own_prior: bool = False
    """Whether the user put a normal prior on any coefficient."""
    smooths: bool = False
    fixed_variance: bool = False
    """Whether the family ties the variance to the mean, in a way that data can contradict."""
    assumes_trials: bool = False
    """Whether rows of trials are too few for any interval to allow for unseen overdispersion."""
    takes_groups: bool = False
    """Whether the formula could be given a random effect."""
    absorbs: bool = False
    """Whether it has absorbed effects, which few families take."""
    grouping: str = ""
    """The first factor that has random effects, or the absorbed one that is left out whole."""
    slopes: Mapping[str, str] = field(default_factory=dict)
    """By coefficient, the random slope that it could be given."""


def from_arrays(keywords: Mapping[str, Any]) -> dict[str, str]:
    """Those of `Model` that were arrays, with the names, such as `(cluster)`, of their columns."""
    return {
        key: value
        for key, value in keywords.items()
        if isinstance(value, str) and value.startswith("(") and value.strip("()") == key
    }


@dataclass(frozen=True)
class Dependence:
    """How alike the rows of one cluster are, by the user's data."""

    correlation: float
    """The posterior mean of the intraclass correlation."""
    evident: bool
    """Whether the data rule out a correlation of zero."""


class Dependent:
    """A source of data sets that adds cluster effects to a model that has none."""

    dependence: Dependence
    independent: Any
    """The same source without them."""


def dependence_of(source: object) -> Dependence | None:
    return source.dependence if isinstance(source, Dependent) else None
