"""Gaussian noise of unknown scale, under a learnt prior."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeslin as bl
from bayeslin.models.regression.learnt import LENGTHS, SCALES

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def table_of(n):
    rng = np.random.default_rng(n)
    z = rng.random(n)
    x = np.cos(9 * z) + 0.5 * rng.standard_normal(n)
    return pd.DataFrame({"x": x, "z": z, "y": 50 + x + np.cos(9 * z) + rng.standard_normal(n)})


@pytest.mark.parametrize("n", [16, 120])
@pytest.mark.parametrize("prior", ["sobolev_all", "random_truncation_all"])
def test_it_matches_a_fine_grid_over_sigma(prior, n):
    table, k = table_of(n), np.arange(2, 7)
    model = bl.Model(f"y ~ x + s(z, size=6, prior='{prior}')", table)
    terms = model._problem.spec.smooths[0].basis(table["z"].to_numpy())[:, :6]
    columns, y = np.column_stack([table["x"], np.ones(n), terms]), table["y"].to_numpy()
    beta, (squares,), *_ = np.linalg.lstsq(columns, y)
    noise = np.sqrt(squares / (n - 8))
    amplitude = np.sqrt(noise**2 + beta[2:] @ beta[2:])
    sds = [amplitude / k[:length] for length in np.unique(np.minimum(LENGTHS, 5))]
    if prior == "sobolev_all":
        sds = [noise * tau / k**2 for tau in SCALES]
    parts = []
    for sd in sds:
        x, ridge = columns[:, : 3 + len(sd)], np.diag(np.append(np.zeros(3), sd**-2))
        for sigma in noise * np.exp(np.linspace(-1.5, 2.5, 120)):
            precision = x.T @ x / sigma**2 + ridge
            mean = np.linalg.solve(precision, x.T @ y / sigma**2)
            misfit = np.sum((y - x @ mean) ** 2) / sigma**2 + mean @ ridge @ mean
            log = -(misfit + np.linalg.slogdet(precision)[1]) / 2 - n * np.log(sigma)
            parts.append((log - np.log(sd).sum(), mean[0], np.linalg.inv(precision)[0, 0]))
    log, means, variances = np.transpose(parts)
    shares, fit = special.softmax(log), model.fit("fast", seed=1)
    row, mean = fit.summary().loc["x"], shares @ means
    sd = np.sqrt(shares @ (variances + (means - mean) ** 2))
    assert fit.engine == "exact"
    assert row[["mean", "sd"]].tolist() == pytest.approx([mean, sd], abs=1e-3 * sd)
    below = [shares @ stats.norm.cdf(row[end], means, variances**0.5) for end in ("lower", "upper")]
    assert below == pytest.approx([0.025, 0.975], abs=2e-4)


@pytest.mark.parametrize("truth", ["fitted", "resample"])
@pytest.mark.parametrize("prior", ["sobolev", "random_truncation"])
def test_replicates_agree_with_importance_sampling(prior, truth):
    """A prior on x, however wide, takes the general path."""
    formula, table = f"y ~ x + s(z, prior='{prior}')", table_of(150)
    exact, sampled = (
        bl.coverage(bl.Model(formula, table, prior=each), truth, replicates=16, seed=1).replicates
        for each in (None, {"x": bl.priors.Normal(1e4)})
    )
    assert (set(exact["engine"]), set(sampled["engine"])) == ({"exact"}, {"importance"})
    gaps = (exact[["lower", "upper"]] - sampled[["lower", "upper"]]).div(exact["scale"], axis=0)
    assert np.sqrt((gaps[exact["interval"] == "credible"] ** 2).mean(axis=None)) < 0.05
