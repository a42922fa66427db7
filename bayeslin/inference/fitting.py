"""The one path from estimates to posteriors, for a user's data and a study's replicates alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bayeslin.arrays import Ints, Mask, numerical
from bayeslin.inference.effort import FIT, Effort
from bayeslin.inference.importance import by_weights, by_weights_each
from bayeslin.inference.interfaces import Estimates, Posteriors
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.nuts import Chains
from bayeslin.targets import Targets

METHODS = ("nuts", "fast")
ENGINES = ("exact", "importance", "nuts", "none")


@dataclass(frozen=True, eq=False)
class Fits:
    """A batch of data sets, fitted. Arrays run over members, then targets."""

    targets: Targets
    estimates: Sequence[tuple[Ints, Estimates]]
    marginals: Marginals
    engine: np.ndarray
    note: np.ndarray
    """Why a member has no posterior, or what is unusual about it."""
    posteriors: list[tuple[Ints, Posteriors]] = field(default_factory=list)
    chains: dict[int, Chains] = field(default_factory=dict)
    """For the members that NUTS sampled."""

    @numerical
    def gathered[R](self, ask: Callable[[Estimates], R]) -> R:
        """A record of (member, target, ...) arrays from each group's estimates, joined into one."""
        whole = None
        for members, estimates in self.estimates:
            part = ask(estimates)
            if whole is None:
                size = len(self.engine)
                blank = {k: np.full((size, *v.shape[1:]), np.nan) for k, v in vars(part).items()}
                whole = type(part)(**blank)
            for name, values in vars(part).items():
                getattr(whole, name)[members] = values
            _forget(whole, members, _lost(estimates, self.targets))
        assert whole is not None
        return whole

    @numerical
    def refine(
        self,
        which: Mask,
        tolerance: float,
        rngs: Sequence[np.random.Generator],
        binned: bool = False,
    ) -> None:
        """Integrate these members again by importance sampling, where its weights allow."""
        effort = replace(FIT, tolerance=tolerance, binned=binned)
        for members, posteriors in self.posteriors:
            if not len(chosen := np.flatnonzero(which[members]).tolist()):
                continue
            located, streams = posteriors.locate(self.targets), [rngs[m] for m in members[chosen]]
            found = by_weights_each(list(map(posteriors.pieces, chosen)), located, streams, effort)
            known = np.isfinite(found.mean).all(axis=1)
            self.marginals.put(members[chosen][known], found.take(known))


@numerical
def fit_batch(
    estimates: Iterable[tuple[Ints, Estimates]],
    targets: Targets,
    rngs: Sequence[np.random.Generator],
    method: str | None,
    effort: Effort,
) -> Fits:
    """The targets' marginal posteriors, with a stream for each member. With no `method`, none."""
    # Freeing one large block teaches glibc to keep its heap. Otherwise it hands every temporary
    # back to the system, and a tenth of the time goes on page faults.
    np.empty(30_000_000, np.uint8)
    engine, note = (np.full(len(rngs), text, dtype=object) for text in ("none", ""))
    fits = Fits(targets, list(estimates), Marginals.blank(len(rngs), len(targets)), engine, note)
    for members, each in fits.estimates:
        lost = _lost(each, targets)
        if method and len(lost) < len(targets):
            # An identified target stands in for each lost one, whose figures are then blanked.
            spare = next(j for j in range(len(targets)) if j not in lost)
            asked = targets.take([spare if j in lost else j for j in range(len(targets))])
            for some, posteriors in each.posteriors():
                if isinstance(posteriors, str):
                    note[members[some]] = posteriors
                else:
                    _integrate(fits, members[some], posteriors, asked, rngs, method, effort)
        if lost:
            note[members] = "these rows do not identify every target"
            _forget(fits.marginals, members, lost)
    return fits


def _integrate(
    fits: Fits,
    members: Ints,
    posteriors: Posteriors,
    targets: Targets,
    rngs: Sequence[np.random.Generator],
    method: str,
    effort: Effort,
) -> None:
    """The quick path, then importance sampling, then NUTS. No member goes unanswered."""
    fits.posteriors.append((members, posteriors))
    fits.note[members] = posteriors.note
    if method == "fast":
        found, fits.engine[members] = posteriors.quick(targets, [rngs[m] for m in members], effort)
        fits.marginals.put(members, found)
    for at in np.flatnonzero(np.isnan(fits.marginals.mean[members, 0])).tolist():
        member, one = int(members[at]), None
        if method == "fast":
            located = posteriors.locate(targets)
            one = by_weights(*posteriors.pieces(at), located, rngs[member], effort)
        if one is None:
            sampling = replace(effort, seldom=method == "fast")
            chains = fits.chains[member] = posteriors.sample(at, rngs[member], sampling)
            one = Marginals.of_chains(posteriors.evaluate(targets, chains.draws))
        fits.engine[member] = "nuts" if member in fits.chains else "importance"
        fits.marginals.put(members[[at]], one)


def _lost(estimates: Estimates, targets: Targets) -> list[int]:
    return [targets.names.index(name) for name in estimates.lost if name in targets.names]


def _forget(record: object, members: Ints, lost: Sequence[int]) -> None:
    for values in vars(record).values() if lost else ():
        values[np.ix_(members, lost)] = np.nan
