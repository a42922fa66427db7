from io import BytesIO

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import bayeslin as bl


@pytest.fixture
def ax():
    return Figure().subplots()


def line(ax, label):
    return next(each for each in ax.lines if each.get_label().startswith(label)).get_data()


def test_density_and_qq_draw_students_t(wide, ax):
    row = wide.fit.model.mle().summary().loc["x3"]
    exact = stats.t(100 - 31, row["estimate"], row["se"])
    x, y = line(bl.plots.density(wide.check, "x3", ax=ax), "Posterior")
    np.testing.assert_allclose(y, exact.pdf(x), rtol=1e-3)
    x, y = line(ax, "Gaussian")
    np.testing.assert_allclose(y, stats.norm(row["estimate"], row["se"]).pdf(x), rtol=1e-3)
    ax.clear()
    x, y = line(bl.plots.qq(wide.check, "x3", ax=ax), "Posterior")
    np.testing.assert_allclose(y, stats.t(69).ppf(stats.norm.cdf(x)), atol=2e-3)


def test_the_skew_correction_carries_its_own_tv(challenger, ax):
    labels = bl.plots.density(challenger.check, ax=ax).get_legend_handles_labels()[1]
    assert f"Skew-corrected\nTV {challenger.check.causes()['tv_corrected'].iloc[0]:.3f}" in labels


def test_the_coverage_curve_passes_through_the_summary(challenger, ax):
    study = challenger.studies["fitted"]
    bl.plots.coverage(study, ax=ax)
    for row in study.summary().itertuples():
        assert np.interp(0.95, *line(ax, row.interval)) == pytest.approx(row.coverage, abs=0.011)


def test_each_rule_is_marked_on_the_sieve_path(smooth, ax):
    bl.plots.sieve_path(smooth.sieve, ax=ax)
    marks = [each.get_xdata()[0] for each in ax.lines if each.get_marker() != "None"]
    assert marks == smooth.sieve.choices["size"].tolist()


def test_every_plot_makes_its_own_axes(smooth, own):
    from matplotlib import pyplot

    plots = bl.plots
    calls = {
        plots.density: own.check,
        plots.qq: own.check,
        plots.trace: own.check,
        plots.coverage: smooth.studies["fitted"],
        plots.smooth: smooth.fit,
        plots.sieve_path: smooth.sieve,
    }
    for plot, result in calls.items():
        ax = plot(result)
        assert ax.lines
        pyplot.close(ax.figure)


def test_a_transformed_target_names_its_scale(own, ax):
    assert bl.plots.density(own.check, ax=ax).get_xlabel() == "rate (log scale)"


def test_a_name_is_not_read_as_mathematics(hostile, ax):
    name = next(each for each in hostile.check.targets if "$" in each)
    bl.plots.density(hostile.check, name, ax=ax).figure.savefig(BytesIO())
    assert r"\$\frac{a}{\$" in ax.get_xlabel()


def test_what_cannot_be_drawn_is_named(challenger, ax):
    with pytest.raises(bl.InputError, match="Did you mean 'temperature'"):
        bl.plots.qq(challenger.check, "temprature", ax=ax)
    with pytest.raises(bl.InputError, match="needs NUTS draws"):
        bl.plots.trace(challenger.check, ax=ax)
    with pytest.raises(bl.InputError, match="no smooth"):
        bl.plots.smooth(challenger.fit, ax=ax)
