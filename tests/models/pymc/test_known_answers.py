"""PyMC models whose posteriors are known exactly, through the public functions alone."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayeslin as bl


def test_a_low_wide_mode_counts_by_its_mass_and_not_by_its_height():
    """The spike is 27,000 times higher than the other mode, and holds only 40% of the mass."""
    shares, centres, sds = np.array([0.4, 0.6]), np.array([0.0, 8.0]), np.array([0.005, 1.0])
    with pm.Model() as model:
        x = pm.Flat("x", shape=2)
        parts = pm.logp(pm.Normal.dist(centres[:, None], sds[:, None]), x).sum(axis=1)
        pm.Potential("mixture", pm.math.logsumexp(np.log(shares) + parts))
    rng = np.random.default_rng(0)
    home = rng.choice(2, (2, 1000, 1), p=shares)
    draws = rng.normal(centres[home], sds[home], (2, 1000, 2))
    with pytest.warns(bl.BayeslinWarning, match="2 modes, with about 60% of its mass"):
        check = bl.check(
            model, target="x[0]", idata=az.from_dict({"posterior": {"x": draws}}), seed=1
        )
    row = check.summary().loc["x[0]"]
    assert (row["center"], row["se"]) == pytest.approx((0, 0.005), abs=1e-7)
    # The Laplace Gaussian is the spike, so the distance is the other mode's share.
    assert abs(row["tv"] - 0.6) < 4 * row["tv_mcse"] + 1e-4 < 0.01
    assert abs(check.joint.value - 0.6) < 4 * check.joint.mcse + 1e-4 < 0.02


TRUTH = {"gain": 1.0, "loss": -1.0}
ROWS, PRECISION = 4, 4 + 1 / 2**2


@pytest.fixture(scope="module")
def study():
    """PyMC works with log(gain), which rises with it, and log(-loss), which falls."""
    with pm.Model() as model:
        for name, bound in ("gain", "lower"), ("loss", "upper"):
            mean = pm.TruncatedNormal(name, 0, 2, **{bound: 0})
            pm.Normal(f"y_{name}", mean, 1, observed=np.full(ROWS, TRUTH[name]))
    return bl.coverage(model, TRUTH, replicates=8, seed=1, n_jobs=1)


@pytest.mark.parametrize("name", TRUTH)
def test_the_score_is_positive_when_the_truth_lies_above_the_estimate(study, name):
    rows = study.replicates.query("target == @name")
    credible, wald = (rows.query(f"interval == '{kind}'") for kind in ("credible", "wald"))
    sign = TRUTH[name]
    # |mean| has a normal posterior about `centre`, cut at zero, and its true value is 1.
    centre = np.array([sign * study.data(i)[f"y_{name}"].sum() for i in range(8)]) / PRECISION
    sd = PRECISION**-0.5
    exact = sign * stats.norm.ppf(stats.truncnorm.cdf(1, -centre / sd, np.inf, centre, sd))
    assert np.abs(exact).max() > 0.5
    error = credible["endpoint_mcse"] / credible["scale"]
    assert np.all(np.abs(credible["score"] - exact) < 5 * error)
    # In its logarithm the mode solves m^2 - centre m = sd^2, with curvature 1 + (m / sd)^2.
    mode = (centre + np.sqrt(centre**2 + 4 * sd**2)) / 2
    laplace = -sign * np.log(mode) * np.hypot(1, mode / sd)
    assert wald["score"].to_numpy() == pytest.approx(laplace, abs=1e-5)
