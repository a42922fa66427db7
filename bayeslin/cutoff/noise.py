"""The noise level: checked when it is given, estimated when it is not."""

import numpy as np

from bayeslin.arguments import positive
from bayeslin.arrays import Floats
from bayeslin.cutoff.clock import root_mean_square
from bayeslin.cutoff.inputs import not_finite
from bayeslin.errors import InputError, warn

MIN_NOISE_TERMS = 10
"""With fewer, an estimated sigma has a relative error above 22%, and it is treated as exact."""
SMALLEST_SIGMA = float(np.finfo(float).smallest_normal)
"""The reciprocal of a smaller one can overflow."""
FALSE_ALARM = 1e-4
"""The most chance that pure noise brings the warning: rare even in a study of many replicates."""


def given_sigma(sigma: float | str) -> Floats | None:
    """`sigma` as an array of one, or None if it is to be estimated."""
    if isinstance(sigma, str):
        if sigma != "estimate":
            raise InputError(f'sigma must be a positive number or "estimate"; got {sigma!r}.')
        return None
    if not (isinstance(sigma, float) and SMALLEST_SIGMA <= sigma < np.inf):
        sigma = positive("sigma", sigma)
        if sigma < SMALLEST_SIGMA:
            raise InputError(
                f"sigma is {sigma!r}, too small to divide by. Rescale it and the data."
            )
    return np.array([sigma])


def sequence_sigma(y: Floats, sigma: float | str) -> Floats:
    """The given sigma, or for each row the root mean square of its second half."""
    if (given := given_sigma(sigma)) is not None:
        return given
    length = y.shape[-1]
    if length < 2 * MIN_NOISE_TERMS:
        raise InputError(
            f"Estimating sigma takes at least {2 * MIN_NOISE_TERMS} terms; y has {length}. "
            "Give sigma as a number."
        )
    if not np.isfinite(y).all():
        raise not_finite("y", y)
    tail = np.atleast_2d(y)[:, length // 2 :]
    sigmas = nonzero(root_mean_square(tail), "the second half of y is zero")
    if _holds_signal(tail / sigmas[:, None]):
        warn(
            "sigma is estimated from the second half of y, which does not look like pure noise: "
            "it is still shrinking, or its mean is not zero. The estimate is probably too large, "
            "and the cutoff too small. Give sigma as a number."
        )
    return sigmas


def nonzero(sigmas: Floats, reason: str) -> Floats:
    """Estimated noise levels, if all can be divided by."""
    if sigmas.min() < SMALLEST_SIGMA:
        raise InputError(f"sigma cannot be estimated: {reason}. Give sigma as a number.")
    return sigmas


def _holds_signal(tail: Floats) -> bool:
    """Whether any row, of unit mean square, has too large a first half or mean to be noise.

    For Gaussian noise, each one's share of the row's sum of squares has a beta distribution.
    """
    from scipy.special import betaincc

    rows, length = tail.shape
    early = length // 2
    in_early_half = np.einsum("ik,ik->i", tail[:, :early], tail[:, :early]).max() / length
    in_mean = (tail.mean(axis=1) ** 2).max()
    chance = min(
        betaincc(early / 2, (length - early) / 2, min(in_early_half, 1)),
        betaincc(1 / 2, (length - 1) / 2, min(in_mean, 1)),
    )
    return 2 * rows * chance < FALSE_ALARM  # Bonferroni's correction, for two tests a row.
