"""The prior of the effects' sds and correlations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayeslin.errors import InputError, unknown
from bayeslin.priors import LKJ, HalfNormal, LogNormal, PriorLike, names_groups
from bayeslin.terms.grouped import LARGEST_SD, Grouped


@dataclass(frozen=True, eq=False)
class GroupPrior:
    """By default it is flat in asinh(sd / sigma * sqrt(m)), with m a group's information about that
    effect: flat in the sd while a group's own noise hides it, and flat in its log beyond that.
    Correlations are uniform. Both refer to centred slopes, unless the term is given a prior.
    """

    grouped: Grouped
    sds: Mapping[int, LogNormal | HalfNormal]
    """By column."""
    correlations: Mapping[range, LKJ]
    """By block."""
    capped: bool
    """Whether the predictor is free of units, so that `LARGEST_SD` applies."""

    @classmethod
    def of(cls, grouped: Grouped, prior: PriorLike, capped: bool) -> Self:
        sds: dict[int, LogNormal | HalfNormal] = {}
        correlations: dict[range, LKJ] = {}
        for name, term in prior.items() if isinstance(prior, Mapping) else ():
            if not names_groups(name):
                continue
            if name not in grouped.names:
                raise unknown("parameter in prior", name, grouped.names)
            a, b = grouped.pairs[grouped.names.index(name)]
            if a == b and isinstance(term, LogNormal | HalfNormal):
                sds[a] = term
            elif a != b and isinstance(term, LKJ):
                block = next(each for each in grouped.blocks if a in each)
                if correlations.setdefault(block, term) != term:
                    raise InputError(
                        f"One LKJ prior serves all the correlations of a term, and {name} is given "
                        "a second. Name just one of them."
                    )
            else:
                wanted = "HalfNormal(sd) or LogNormal(median, sd)" if a == b else "LKJ(eta)"
                raise InputError(f"The prior for {name} must be bl.priors.{wanted}; got {term!r}.")
        return cls(grouped, sds, correlations, capped)

    def log(self, phi: Any, log_sigma: Any, information: Any, library: Any = np) -> Any:
        """The density of phi, up to a constant. `library` is NumPy or `pytensor.tensor`."""
        grouped, total = self.grouped, 0.0
        for block in grouped.blocks:
            eta = self.correlations[block].eta if block in self.correlations else 1.0
            users = block in self.correlations or not self.sds.keys().isdisjoint(block)
            for j, (a, b) in enumerate(grouped.pairs):
                if a in block and a != b:
                    total -= (2 * eta + block[-1] - b - 1) * library.logaddexp(phi[j], -phi[j])
                elif a in block:
                    own = self._uncentred(phi, a, library) if users else phi[j]
                    total += self._of_sd(a, own, log_sigma, information[j], library)
                    total += (len(block) + 2 * eta - 1) * (phi[j] - own)  # the Jacobian
        return total

    def _uncentred(self, phi: Any, column: int, library: Any) -> Any:
        """A diagonal phi, had the slopes been scaled but not centred."""
        basis, entries = self.grouped.basis, self.grouped.entries(phi, library)
        parts: dict[int, Any] = {}
        for j, (a, b) in enumerate(self.grouped.pairs):
            if basis[column, a]:
                parts[b] = parts.get(b, 0) + entries[j] * (basis[column, a] / basis[column, column])
        return library.log(sum(each**2 for each in parts.values())) / 2

    def _of_sd(self, column: int, phi: Any, log_sigma: Any, information: Any, library: Any) -> Any:
        log_sd = phi + log_sigma + np.log(self.grouped.basis[column, column])
        match self.sds.get(column):
            case LogNormal(median, sd):
                return -(((log_sd - np.log(median)) / sd) ** 2) / 2
            case HalfNormal(sd):
                return log_sd - library.exp(2 * log_sd) / (2 * sd**2)
        flat = -library.log1p(library.exp(-2 * phi) / information) / 2
        return flat - library.exp(4 * phi) / LARGEST_SD**4 if self.capped else flat

    @staticmethod
    def ceiling(depth: float) -> float:
        """The sd at which a capped default prior has fallen by `depth` in its log."""
        return LARGEST_SD * depth**0.25

    def described(self) -> dict[str, str]:
        """Every prior in force, by parameter."""
        default = "flat while a group's own noise hides it, then flat on its logarithm"
        default += f", fading out at {LARGEST_SD:g}" * self.capped
        joint = {a: term for block, term in self.correlations.items() for a in block}
        return {
            name: str(self.sds.get(a, default) if a == b else joint.get(a, "uniform"))
            for name, (a, b) in zip(self.grouped.names, self.grouped.pairs, strict=True)
        }
