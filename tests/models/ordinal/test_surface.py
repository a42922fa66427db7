"""The penalised likelihood, and the separation that it must hold back."""

import numpy as np
import pandas as pd
import pytest
from bound_data import density_of, model_of

import bayeslin as bl
from bayeslin.models.ordinal.surface import Cuts, OrdinalSurface

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
LINKS = ["logit", "probit", "cloglog"]


def slopes(function, point):
    steps = 1e-5 * np.eye(point.shape[1])
    return np.array([(function(point + h) - function(point - h)) / 2e-5 for h in steps])


@pytest.mark.parametrize("link", LINKS)
def test_the_surface_has_the_multinomial_determinant_and_its_gradient(link):
    density, _, mode = density_of(model_of(link, weights="w"))
    point, family, p = mode + 0.2, density.family, density.columns.p

    def chances(theta):
        return family.chances(density.predictor(theta), density.scales(theta))[:, 0]

    rates = slopes(chances, point)
    fisher = np.einsum("icn,jcn,cn->ij", rates, rates, density.w / chances(point))
    half = np.linalg.slogdet(fisher)[1] / 2 - point[0, p + 1 :].sum()  # in the thresholds
    surface = OrdinalSurface.level(density, 1)
    value, score, _ = surface.evaluate(point)
    np.testing.assert_allclose(value, density.log(point) + half + point[0, p + 1 :].sum() / 2)
    np.testing.assert_allclose(score.T, slopes(lambda x: surface.evaluate(x)[0], point), atol=1e-5)


@pytest.mark.parametrize("link", LINKS)
def test_the_covariation_is_that_of_the_categories(link):
    density, _, mode = density_of(model_of(link, weights="w"))
    p, direction = density.columns.p, np.cos(np.arange(mode.shape[1]))[None]
    direction[:, p + 1 :] = 0  # a line in the log gaps would be a curve in the thresholds
    low, middle, high = (
        np.log(density.family.chances(density.predictor(theta), density.scales(theta)))
        for theta in (mode + h * direction for h in (-1e-3, 0, 1e-3))
    )
    exact = (density.w * np.exp(middle) * (high - low) * (high + low - 2 * middle)).sum() / 2e-9
    assert Cuts(density, mode).covariation(direction[None])[0, 0] == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("link", LINKS)
def test_arms_that_share_one_category_are_separated(link):
    """They are two binary tables, each with an empty cell, and the effect spans them both."""
    table = pd.DataFrame({"arm": np.repeat([0, 1], 20), "y": np.repeat([0, 1, 2], [13, 15, 12])})
    table["x"] = np.cos(np.arange(40))
    model = bl.Model("y ~ arm + x", table, family="ordinal", link=link)
    assert model.mle().summary()["estimate"].isna().tolist() == [True, False]
    fit = model.fit("fast", seed=1)
    assert any("separation" in each for each in fit.doubts)
    assert 2 < fit.summary().loc["arm", "mean"] < 12
    found = model.intervals().loc["arm"]
    assert 1 < found["lower"] < 3 < found["upper"] < 15
