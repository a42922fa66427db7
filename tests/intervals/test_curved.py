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
from bayeslin.intervals.extremes import CurvedTarget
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

    return curved_points(
        CurvedTarget(target, mean, around.root), points_of(target)[:, 0], 0.95, points_of
    )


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


def orthogonal(a, b):
    """Slopes of exactly these sizes, each with a standard error near 0.1."""
    first, second = np.tile([-1.0, 1, -1, 1], 26), np.tile([-1.0, -1, 1, 1], 26)
    table = pd.DataFrame({"a": first, "b": second, "g": np.arange(104) // 8})
    return table.assign(y=a * first + b * second + first * second + np.sin(table["g"]))


def interval(table, target, formula="y ~ a + b", **options):
    found = bl.Model(formula, table, target=target, **options).intervals()
    return found[["lower", "upper"]].iloc[0].to_numpy()


@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ a + b + (1 | g)"])
@pytest.mark.parametrize("slope", [0.0, 1e-4, 0.13, -0.5])
def test_a_square_has_the_squares_of_its_slopes_interval(slope, formula):
    table = orthogonal(slope, 0)
    own, found = (interval(table, each, formula) for each in ("a", derived("a**2")))
    assert found[1] == pytest.approx(max(own**2), rel=0.02)
    assert found[0] == (0 if own.prod() < 0 else pytest.approx(min(own**2), rel=1e-3))


@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ a + b + (1 | g)"])
def test_a_length_reaches_zero_and_is_bounded(formula):
    lower, upper = interval(orthogonal(0.1, 0.1), derived("sqrt(a**2 + 9 * b**2)"), formula)
    assert lower == 0 and np.hypot(0.1, 0.3) < upper < 1.5


def test_a_symmetric_product_gets_past_its_saddle():
    """Over the disc of radius z about (1, 1), the least product is (2 - z^2) / 2."""
    assert ends(lambda a, b: a * b, [1, 1], np.eye(2))[0, 0] <= (2 - 1.96**2) / 2 + 1e-3


@pytest.mark.parametrize("distance", [0.0, 0.5, 1.0, 2.0, 4.0])
def test_a_sum_of_squares_covers_at_every_distance(distance):
    means = np.random.default_rng(2).normal([distance, 0], 1, (2000, 2))
    lower, _, upper = ends(lambda a, b: a**2 + b**2, means, np.eye(2)).T
    covered = ((lower <= distance**2) & (distance**2 <= upper)).mean()
    assert 0.95 - 3 * np.sqrt(0.95 * 0.05 / 2000) < covered < 0.99


def test_a_product_holds_zero_if_its_noisy_factor_does():
    """Clusters treble the first factor's error, and leave the second's as it is."""
    rng, g = np.random.default_rng(4), np.arange(160) // 10
    table = pd.DataFrame({"g": g, "a": g % 2, "b": rng.normal(size=160)})
    table["y"] = 0.3 * table["b"] + rng.normal(size=16)[g] + rng.normal(0, 0.5, 160)
    lower, upper = interval(table, "a", cluster="g")
    for share in 0.03, -0.03:
        moved = table.assign(y=table["y"] - (lower + share * (upper - lower)) * table["a"])
        assert (interval(moved, derived("a * b"), cluster="g")[0] < 0) == (share > 0)


@pytest.mark.parametrize("scale", ["difference", "ratio", "odds_ratio"])
@pytest.mark.parametrize("link", ["logit", "probit"])
def test_an_effects_curvature_is_its_second_difference(link, scale):
    table = orthogonal(0.5, 1).assign(y=lambda d: d["y"] > 0)
    options = {"family": "binomial", "link": link, "target": effect("a", scale=scale)}
    (target,) = bl.Model("y ~ a + b + g", table, **options)._problem.targets.members
    rng = np.random.default_rng(0)
    theta, axes = rng.normal(0, 0.2, (5, 4)), rng.normal(0, 0.1, (5, 3, 4))
    np.testing.assert_allclose(
        target.bend(theta, axes), Target.bend(target, theta, axes), rtol=1e-3
    )
