"""Targets that are not linear, against Fieller's interval and other closed forms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslin as bl
from bayeslin.arrays import numerical
from bayeslin.inference.gaussian import Gaussian
from bayeslin.intervals.curved import curved_points
from bayeslin.intervals.extremes import Curve
from bayeslin.intervals.recommended import recommend
from bayeslin.targets import Targets
from bayeslin.targets.base import Target
from bayeslin.targets.derived import derived
from bayeslin.targets.effect import effect


@dataclass(frozen=True, eq=False)
class Function(Target):
    """Of the first two parameters."""

    function: Callable
    linear = False

    def value(self, theta):
        return self.function(theta[..., 0], theta[..., 1])

    def gradient(self, theta):
        steps = theta[..., None, :] + 1e-20j * np.eye(theta.shape[-1])
        return self.value(steps).imag / 1e-20


def targets_of(function):
    return Targets.of([Function("f", np.ones(2), function)])


@numerical
def ends(function, mean, covariance, z=1.96):
    """For a batch of Gaussian estimates."""
    target, mean = targets_of(function), np.atleast_2d(mean).astype(float)
    around = Gaussian(mean, np.tile(covariance, (len(mean), 1, 1)))

    def points_of(tangents):
        value, slope = tangents.with_gradient(mean)
        se = np.sqrt(np.vecdot(slope @ covariance, slope))
        return value[..., None] + se[..., None] * [-z, 0, z]

    return curved_points(Curve(target, mean, around.root), points_of(target)[:, 0], 0.95, points_of)


def fieller(mean, covariance, z):
    (a, b), ((aa, ab), (_, bb)) = mean, covariance
    return np.sort(np.roots([b * b - z * z * bb, -2 * (a * b - z * z * ab), a * a - z * z * aa]))


def test_a_ratio_gets_fiellers_interval_or_an_unbounded_one():
    covariance = np.array([[2.0, -0.8], [-0.8, 1]])
    means = np.random.default_rng(0).normal(0, 3, (400, 2))
    found, bounded = ends(lambda a, b: a / b, means, covariance), np.abs(means[:, 1]) > 1.96
    np.testing.assert_array_equal(np.isfinite(found).all(axis=1), bounded)
    exact = np.array([fieller(mean, covariance, 1.96) for mean in means[bounded]])
    assert (np.abs(found[bounded, ::2] - exact).T / np.ptp(exact, axis=1)).max() < 5e-3


@pytest.mark.parametrize("function", [lambda a, b: 1 / b**2, lambda a, b: np.log(b)])
def test_other_poles_are_found(function):
    assert np.isinf(ends(function, [1, 1.5], np.eye(2))).any()
    assert np.isfinite(ends(function, [1, 2.5], np.eye(2))).all()


def test_a_monotone_function_carries_the_ends():
    found = ends(lambda a, b: np.exp(3 * b), [0, 1], np.eye(2))[0]
    np.testing.assert_allclose(found, np.exp(3 + 3 * np.array([-1.96, 0, 1.96])), rtol=1e-3)


def test_a_turning_point_is_no_pole():
    lower, _, upper = ends(lambda a, b: b**2, [0, 1], np.eye(2))[0]
    assert lower == pytest.approx(0, abs=0.01) and upper == pytest.approx(2.96**2, rel=1e-3)


def test_curvature_across_the_gradient_is_taken_off():
    """An estimated length is too long. Its exact interval inverts a noncentral chi-square."""
    found = ends(lambda a, b: a**2 + b**2, [3, 4], np.eye(2))[0]
    np.testing.assert_allclose(stats.ncx2.cdf(25, 2, found), [0.975, 0.5, 0.025], atol=0.006)


@pytest.mark.parametrize(("slope", "bounded"), [(2.0, True), (0.45, False)])
def test_clusters_widen_the_denominator_too(slope, bounded):
    """Both slopes are far from zero by the model's own error."""
    rng, g = np.random.default_rng(1), np.repeat(np.arange(10), 40)
    table = pd.DataFrame({"g": g, "x": g % 2 - 0.5})
    table["y"] = 0.2 + slope * table["x"] + (g // 2 - 2) * 0.4 + rng.normal(0, 0.3, 400)
    model, ratio = bl.Model("y ~ x", table, cluster="g"), targets_of(lambda a, b: -a / b)
    assert model.intervals()["widened"].item() > 5
    found = recommend(model._problem.own, ratio, 0.95)
    assert np.isinf(found.points[..., 0]).item() != bounded
    if bounded:
        means = stats.linregress(np.arange(10) % 2 - 0.5, table.groupby("g")["y"].mean())
        covariance = np.diag([means.intercept_stderr**2, means.stderr**2])
        # An end that leans on one arm has that arm's 4 degrees of freedom, rather than all 8.
        least, most = (
            fieller([-means.intercept, means.slope], covariance, stats.t.ppf(0.975, df))
            for df in (8, 4)
        )
        lower, upper = found.points[0, 0, ::2]
        assert most[0] < lower < least[0] and least[1] < upper < most[1]
        for end, side in (lower, "upper"), (upper, "lower"):
            contrast = bl.contrast({"Intercept": 1, "x": end})
            assert abs(model.with_data(table, target=contrast).intervals()[side].item()) < 0.03


def test_a_denominator_that_the_search_would_miss_is_tested_by_itself():
    """The ellipsoid's highest point near the tangent's is a local maximum, far from the pole."""
    x = np.tile([-1.0, 1, -1, 1], 25)
    table = pd.DataFrame({"x": x, "y": 1 + 0.15 * x + np.tile([1, 1, -1, -1], 25)})
    model = bl.Model("y ~ x", table, target=derived("Intercept + 0.0001 / x"))
    assert model.intervals()[["lower", "upper"]].iloc[0].tolist() == [-np.inf, np.inf]
    assert np.isfinite(model.intervals(0.5)[["lower", "upper"]]).all(axis=None)


def test_a_lone_row_does_not_carry_an_average_effect_but_a_lone_treated_cluster_does():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"t": np.arange(80) % 2, "site": (np.arange(80) + 9) // 10})
    table["y"] = rng.random(80) < 0.3 + 0.3 * table["t"]
    options = {"family": "binomial", "target": effect("t")}
    assert bl.Model("y ~ t + C(site)", table, **options).intervals()["widened"].item() < 1.2
    one = bl.Model("y ~ t", table.assign(t=table["site"] == 3), cluster="site", **options)
    assert np.isnan(one.intervals()["lower"].item())
