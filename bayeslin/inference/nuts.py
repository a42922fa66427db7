"""The one door to nutpie."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.inference.effort import Effort
from bayeslin.inference.waiting import waiting

_STATS = ("diverging", "energy", "logp", "depth", "n_steps", "step_size", "maxdepth_reached")

LONG_STEPS, SHORT_STEPS = 0.8, 0.9
"""Acceptance rates. Nearly Gaussian posteriors take long steps safely; funnels and skew do not."""


@dataclass(frozen=True, eq=False)
class Chains:
    draws: Floats
    """(chain, draw, parameter)."""
    stats: dict[str, np.ndarray]
    """The sampler's own record, each (chain, draw)."""
    sampled: Floats | None = None
    """The draws as the sampler gave them, if `draws` were since dealt out between modes."""


def function_model(
    density: Callable[[Floats], tuple[Any, Floats]],
    centre: Floats,
    root: Floats,
    start: Callable[[int], Floats],
) -> Any:
    """nutpie's model of a function, which saves compiling. It reports `theta = centre + root @ u`.

    `density` gives the log density of u and its gradient, and `start` a first u for a seed.
    """
    from nutpie.compiled_pyfunc import from_pyfunc

    def logp(u: Floats) -> tuple[float, Floats]:
        value, gradient = density(u)
        return float(value), gradient

    return from_pyfunc(
        len(centre),
        lambda: logp,
        lambda *_: lambda u: {"theta": centre + root @ u},
        [np.dtype(float)],
        [centre.shape],
        ["theta"],
        make_initial_point_fn=start,
    )


def run_nuts(
    model: Any,
    rng: np.random.Generator,
    effort: Effort,
    acceptance: float = SHORT_STEPS,
    read: Callable[[Any], Floats] = lambda posterior: posterior["theta"].values,
) -> Chains:
    """Sample one of nutpie's models. `read` takes the draws from its posterior group."""
    with waiting("Sampling with NUTS") as count:
        import nutpie

        total = effort.chains * (effort.tune + effort.draws)
        # Left to wait by itself, nutpie answers Ctrl-C with the draws so far, padded with NaN.
        sampler = nutpie.sample(
            model,
            draws=effort.draws,
            tune=effort.tune,
            chains=effort.chains,
            cores=effort.cores,
            seed=int(rng.integers(2**63)),
            target_accept=acceptance,
            maxdepth=effort.depth,
            progress_bar=False,
            save_warmup=False,
            blocking=False,
            progress_callback=lambda chains: count(sum(c.finished_draws for c in chains), total),
        )
        try:
            trace = sampler.wait()
        except KeyboardInterrupt:
            sampler.cancel()
            raise
    draws = read(trace.posterior)
    if draws.shape[:2] != (effort.chains, effort.draws) or not np.isfinite(draws).all():
        raise InputError(
            "NUTS gave draws that are missing or not finite, as it can when a parameter runs away "
            "to a limit. Give the parameters proper priors, on the scale of the data."
        )
    return Chains(draws, {name: trace.sample_stats[name].values for name in _STATS})
