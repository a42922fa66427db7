"""The posterior of `sum l_k theta_k` from `z_k = theta_k + xi_k`, in units of the noise sd.

Given the prior's scale and size it is Gaussian. Sizes are summed over exactly, and a learnt scale
is integrated out by the trapezoid rule in its logarithm.
"""

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.models.sequence.mixture import Mixture
from bayeslin.models.sequence.priors import RandomTruncation, Sobolev

NODES = 48
"""Of the trapezoid rule. Across a Gaussian peak they lie about a third of an sd apart."""
NEGLIGIBLE = 20.0
"""A component this far below the best, in the logs of its probability and variance, is left out."""
_FILLED = 0.75
"""The nodes are narrowed until the posterior is not negligible on this share of them."""
_POINT_WIDTH = 1e-9
"""A Gaussian this narrow, beside the others' mean width, stands for a point mass."""
_LEAST_SD = 1e-100
"""For a posterior that is nothing but a point mass. Its square does not underflow."""


def truncated(z: Floats, weights: Floats, size: int) -> Mixture:
    """Flat on the first `size` terms: exactly the Gaussian of the Bernstein-von Mises theorem."""
    kept = weights[:size]
    return Mixture.gaussian(float(kept @ z[:size]), float(np.linalg.norm(kept)))


def shrunk(
    z: Floats, weights: Floats, prior: Sobolev | RandomTruncation, scale: float | None
) -> tuple[Mixture, float]:
    """The posterior, and its effective number of terms: the mean sum of the shrinkage factors.

    Args:
        scale: The prior's scale in units of the noise sd, or None to learn it.
    """
    evidence = _Evidence(z, prior)
    if scale is None:
        log_scales, logs = evidence.nodes()
    else:
        log_scales = np.log([scale])
        logs = evidence.at(log_scales)
    variances = evidence.variances(log_scales)
    factors = variances / (1 + variances)

    def summed(terms: Floats) -> Floats:
        return terms.cumsum(axis=1)[:, -logs.shape[1] :]

    shares, spreads = np.exp(logs - logs.max()), summed(factors * weights**2)
    # Under growing weights, an improbable size can still carry much of the variance.
    carried = shares * spreads
    kept = (shares > np.exp(-NEGLIGIBLE)) | (carried > np.exp(-NEGLIGIBLE) * carried.max())
    shares, sds = shares[kept] / shares[kept].sum(), np.sqrt(spreads[kept])
    # A size that keeps no weighted term gives a point mass.
    sds[sds == 0] = max(_POINT_WIDTH * np.sqrt(shares @ sds**2), _LEAST_SD)
    means = summed(factors * weights * z)[kept]
    return Mixture(shares, means, sds), float(shares @ summed(factors)[kept])


class _Evidence:
    """The log of prior times marginal likelihood: a row for each scale, a column for each size."""

    def __init__(self, z: Floats, prior: Sobolev | RandomTruncation) -> None:
        self.squares, self.decay = z**2, prior.decay(len(z))
        self.by_size = None
        if isinstance(prior, RandomTruncation):
            dropped = np.append(self.squares[:0:-1].cumsum()[::-1], 0)
            self.by_size = prior.log_size_prior(len(z)) - dropped / 2

    def variances(self, log_scales: Floats) -> Floats:
        return np.outer(np.exp(2 * log_scales), self.decay)

    def at(self, log_scales: Floats) -> Floats:
        totals = 1 + self.variances(log_scales)
        terms = -(np.log(totals) + self.squares / totals) / 2
        if self.by_size is None:
            return terms.sum(axis=1, keepdims=True)
        return terms.cumsum(axis=1) + self.by_size

    def nodes(self) -> tuple[Floats, Floats]:
        """Equally spaced log scales, narrowed until the posterior fills most of their span."""
        # Towards zero the log posterior falls with slope 1, by the prior alone. Above the largest
        # scale that any term suggests, the likelihood falls as well, and the slope is at least 2.
        low, high = -NEGLIGIBLE, np.log(1 + (self.squares / self.decay).max()) / 2 + NEGLIGIBLE / 2
        while True:
            log_scales = np.linspace(low, high, NODES)
            half_cauchy = -np.logaddexp(log_scales, -log_scales)
            logs = self.at(log_scales) + half_cauchy[:, None]
            first, last = np.flatnonzero(logs.max(axis=1) >= logs.max() - NEGLIGIBLE)[[0, -1]]
            if last - first >= _FILLED * NODES:
                return log_scales, logs
            low, high = log_scales[max(first - 1, 0)], log_scales[min(last + 1, NODES - 1)]
