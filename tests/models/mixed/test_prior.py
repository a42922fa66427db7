"""The prior of the sds and correlations, against its definition by a numerical Jacobian."""

import numpy as np
import pytest
from grouped_data import SD, mixed_of, quiet, table
from scipy import optimize, stats

import bayeslin as bl

pytestmark = quiet
FORMULA = "y ~ x + (1 + x + h | g)"


@pytest.mark.parametrize("eta", [1.0, 2.5])
def test_a_users_priors_apply_to_the_reported_parameters(eta):
    laws = [stats.halfnorm(scale=2), stats.lognorm(0.7, scale=0.4), stats.halfnorm(scale=0.3)]
    given = [bl.priors.HalfNormal(2), bl.priors.LogNormal(0.4, 0.7), bl.priors.HalfNormal(0.3)]
    names = [SD, "sd(x | g)", "sd(h | g)", "cor(x, h | g)"]
    prior = dict(zip(names, [*given, bl.priors.LKJ(eta)], strict=True))
    mixed, gaps = mixed_of(bl.Model(FORMULA, table(), prior=prior)), []

    def reported(phi):
        return mixed.grouped.reported(mixed.grouped.entries(phi), 1.3)

    for phi in np.random.default_rng(0).normal(0, 0.6, (5, 6)):
        *sds, a, b, c = reported(phi)
        log = sum(law.logpdf(sd) for law, sd in zip(laws, sds, strict=True))
        log += (eta - 1) * np.log(1 + 2 * a * b * c - a * a - b * b - c * c)
        log += np.linalg.slogdet(optimize.approx_fprime(phi, reported))[1]
        gaps.append(log - mixed.prior.log(phi, np.log(1.3), np.ones(6)))
    assert np.ptp(gaps) < 1e-4


def test_phi_and_the_entries_are_inverses():
    grouped = mixed_of(bl.Model(FORMULA + " + (1 | outer)", table())).grouped
    phi = np.random.default_rng(0).normal(size=(7, 5))
    np.testing.assert_allclose(grouped.phi(grouped.entries(phi)), phi)
    np.testing.assert_allclose(grouped.phi(-grouped.entries(phi)), phi)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"sd(Intercept | G)": bl.priors.HalfNormal()}, r"sd\(Intercept \| g\)"),
        ({SD: bl.priors.Normal()}, "HalfNormal"),
        ({"cor(x, h | g)": bl.priors.HalfNormal()}, "LKJ"),
        (
            {"cor(x, h | g)": bl.priors.LKJ(2), "cor(Intercept, h | g)": bl.priors.LKJ(3)},
            "a second",
        ),
    ],
)
def test_a_misplaced_prior_is_refused(prior, message):
    with pytest.raises(bl.InputError, match=message):
        bl.Model(FORMULA, table(), prior=prior)
