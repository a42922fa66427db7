"""A smooth term's basis, the rule for its size, and its prior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arguments import one_of, whole
from bayeslin.arrays import Floats, Ints
from bayeslin.data import Design
from bayeslin.data.limits import MAX_CELLS, MAX_COEFFICIENTS, within
from bayeslin.errors import InputError, unknown
from bayeslin.families import Family
from bayeslin.terms.bases import BASES, Basis

SELECTORS = ("akaike", "goldenshluger_lepski", "golubev")
RULES = ("default", *SELECTORS)
LEARNT = ("sobolev", "random_truncation", "sobolev_all", "random_truncation_all")
PRIORS = ("flat", "normal", *LEARNT)
CAP = 60
MAX_SIZE = 500


@dataclass(frozen=True, eq=False)
class Smooth:
    label: str
    variable: str
    basis: Basis
    start: int
    """The position of its first column among all the model's columns."""
    size: int | str
    """A number of columns, or the rule that chooses it."""
    cap: int
    """The largest size that a rule may choose."""
    saturated: bool
    """Whether the cap already fits every distinct value of the variable."""
    prior: str

    def columns(self, size: int) -> Ints:
        return np.arange(self.start, self.start + size)

    def within(self, index: Ints, skipped: int = 0) -> slice:
        """Where its terms, after the first `skipped`, lie among these increasing columns."""
        return slice(*index.searchsorted([self.start + skipped, self.start + self.basis.size]))

    @property
    def learnt(self) -> bool:
        """Whether the prior has a scale or a truncation that the data choose."""
        return self.prior in LEARNT


def budget(events: float) -> int:
    """The most columns that all smooths together may take: n / log n."""
    return int(events / math.log(events)) if events > 3 else 1


def build_smooths(design: Design, family: Family, frequency: Floats, total: int) -> list[Smooth]:
    """A sieve for each smooth, with room for `total` columns among them."""
    smooths: list[Smooth] = []
    plans = []
    start = len(design.names)
    room = max(int(frequency.sum() - start) // 2, 1)
    for term in design.smooths:
        kind = one_of(f"basis for {term.label}", term.basis or "default", BASES)
        default = "normal" if family.can_separate else "flat"
        prior = one_of(f"prior for {term.label}", term.prior or default, PRIORS)
        if prior == "normal" and not family.can_separate:
            raise InputError(
                f"prior='normal' on {term.label} is for binomial and count families, whose "
                "predictor has no units. To shrink this smooth, use prior='sobolev'."
            )
        size: int | str
        if term.size is None or isinstance(term.size, str):
            size = one_of(f"size rule for {term.label}", term.size or "default", RULES)
        else:
            size = whole(f"The size of {term.label}", term.size, most=MAX_SIZE)
        distinct = len(np.unique(term.values))
        if distinct < 2:
            raise InputError(f"{term.variable} has one value, so {term.label} is flat. Remove it.")
        cap = max(min(CAP, total, 4 * total // len(design.smooths), room), 1)
        # A fixed size still needs terms beyond it, to measure what it leaves out.
        wanted = max(cap, min(size + 10, max(room, size))) if isinstance(size, int) else cap
        plans.append((term, kind, prior, size, distinct, cap, wanted))
    fixed = sum(min(size, k - 1) for *_, size, k, _, _ in plans if isinstance(size, int))
    columns = start + sum(min(wanted, k - 1) for *_, k, _, wanted in plans)
    way_out = "Use fewer smooths, or a smaller size=."
    within(MAX_COEFFICIENTS, fixed, "The smooths' sizes add up to {}", way_out)
    within(MAX_CELLS, len(design.y) * columns, "With its smooths the model has {} cells", way_out)
    for term, kind, prior, size, distinct, cap, wanted in plans:
        basis = Basis.learn(kind, term.values, frequency, wanted)
        cap = min(cap, basis.size)
        if isinstance(size, int):
            size = min(size, basis.size)
        saturated = cap >= distinct - 1
        smooths.append(Smooth(term.label, term.variable, basis, start, size, cap, saturated, prior))
        start += basis.size
    return smooths


def find_smooth(name: str, smooths: Sequence[Smooth]) -> Smooth:
    """The smooth written as `s(age)` or just `age`."""
    for smooth in smooths:
        spellings = {smooth.label.replace(" ", ""), smooth.variable.replace(" ", "")}
        if name.replace(" ", "") in spellings:
            return smooth
    if not smooths:
        raise InputError(f"The formula has no smooth {name!r}. Add one, as in y ~ x + s(z).")
    raise unknown("smooth", name, [smooth.label for smooth in smooths])
