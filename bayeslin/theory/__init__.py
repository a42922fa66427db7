"""What theory says of a posterior: information, finite-sample bounds and predicted distances.

Everything here works on plain arrays. Theorems and equations are numbered as in M. Panov, "Accuracy
of the Gaussian approximation of the posterior in the Bernstein-von Mises theorem" (MIPT, 2015).

>>> conditions = iid_conditions([[1.0]], 0, n=1e9, delta=1.0)
>>> print(tv_bound(conditions))
Theorem 9: the TV between the posterior and its Gaussian is at most 0.32.
"""

from bayeslin.inference.gaussian import Gaussian
from bayeslin.theory.conditions import Conditions
from bayeslin.theory.efficiency import Efficient, efficient
from bayeslin.theory.examples import glm_conditions, iid_conditions, noise_conditions
from bayeslin.theory.gaussians import (
    entropy_quantile,
    gaussian_distance,
    norm_quantile,
    score_quantile,
)
from bayeslin.theory.likelihood import (
    gradient_bound,
    likelihood_ratio_bound,
    quadratic_bound,
    score_bound,
)
from bayeslin.theory.posterior import (
    ellipsoid_bound,
    moment_bound,
    probability_bound,
    recentred_bound,
    second_moment_bound,
    tv_bound,
)
from bayeslin.theory.prediction import GOOD, ROUGH, Expansion, expand, mean_shift
from bayeslin.theory.priors import Flatness, flatness, gaussian_prior_bound, smooth_prior_bound
from bayeslin.theory.records import Bound
from bayeslin.theory.sieves import Truncation, shift_distance, smooth_truncation, truncation
from bayeslin.theory.tails import tail_bound, tail_moment_bound

__all__ = [
    "GOOD",
    "ROUGH",
    "Bound",
    "Conditions",
    "Efficient",
    "Expansion",
    "Flatness",
    "Gaussian",
    "Truncation",
    "efficient",
    "ellipsoid_bound",
    "entropy_quantile",
    "expand",
    "flatness",
    "gaussian_distance",
    "gaussian_prior_bound",
    "glm_conditions",
    "gradient_bound",
    "iid_conditions",
    "likelihood_ratio_bound",
    "mean_shift",
    "moment_bound",
    "noise_conditions",
    "norm_quantile",
    "probability_bound",
    "quadratic_bound",
    "recentred_bound",
    "score_bound",
    "score_quantile",
    "second_moment_bound",
    "shift_distance",
    "smooth_prior_bound",
    "smooth_truncation",
    "tail_bound",
    "tail_moment_bound",
    "truncation",
    "tv_bound",
]
