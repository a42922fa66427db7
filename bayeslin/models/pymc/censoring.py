"""Censored observations whose bounds were read off the outcomes.

Bambi bounds a censored row at its own value, and leaves the others unbounded. That is the right
density for the data in hand, but a row that happened to be seen could never be censored again.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.censored import CensoredRV
from pymc.pytensorf import find_rng_nodes
from pytensor.graph import ancestors


@dataclass(frozen=True)
class Observed:
    """An observed variable, as new data should be drawn from it."""

    variable: Any
    remark: str = ""
    obstacle: str = ""


def as_censored(model: pm.Model, rv: Any, y: np.ndarray) -> Observed:
    """Where all the censored rows stop at one limit that no other row passes, it bounds them all.

    That changes no observed value's density.
    """
    if not isinstance(rv.owner.op, CensoredRV) or find_rng_nodes(rv.owner.inputs[1:]):
        return Observed(rv)
    dist, *bounds = rv.owner.inputs
    others = [each for each in model.basic_RVs if each is not rv]
    limits = []
    for side, sign in enumerate((-1, 1)):
        bound = sign * np.broadcast_to(bounds[side].eval(mode="FAST_COMPILE"), y.shape)
        censored = sign * y >= bound
        stops, rest = np.unique(bound[censored]), np.unique(bound[~censored])
        # The sign of it: the rows that were seen share one bound, beyond any that was reached.
        if not len(stops) or len(rest) != 1 or rest[0] <= stops[-1]:
            continue
        if len(stops) > 1 or (sign * y[~censored]).max() >= stops[0] or rv in ancestors(others):
            return Observed(
                rv,
                obstacle=f"only the censored rows of {rv.name} have a limit, so nothing says when "
                "the others would have been censored. Give pm.Censored the limit that each row "
                "had, such as the end of its follow-up",
            )
        bounds[side] = sign * stops[0]
        limits.append(f"{bounds[side]:g}")
    if not limits:
        return Observed(rv)
    remark = (
        f"The censored values of {rv.name} stop at {' and '.join(limits)}, so every simulated "
        "value is censored there."
    )
    return Observed(pm.Censored.dist(dist, *bounds, shape=y.shape), remark)
