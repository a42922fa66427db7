"""ArviZ and PyMC work on a fit's draws, from either engine."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "options", [{"method": "nuts", "chains": 2}, {"method": "fast", "chains": 1}]
)
def test_arviz_summarises_scores_and_plots(table, tmp_path, options):
    name = "dose (µg/l), 50%"
    model = bl.Model(f"y ~ `{name}`", table[:30].rename(columns={"x": name}), weights="w")
    fit = model.fit(seed=1, draws=200, log_likelihood=True, posterior_predictive=True, **options)
    fit.save(tmp_path / "fit.nc")
    idata = az.from_netcdf(tmp_path / "fit.nc")
    row = az.summary(idata, round_to="none").loc[f"beta[{name}]"]
    assert abs(row["mean"] - fit.summary().loc[name, "mean"]) < 4 * row["mcse_mean"]
    assert az.loo(idata).n_data_points == table["w"][:30].sum()
    rows, draw = (
        table[:30].loc[lambda t: t.index.repeat(t["w"])],
        idata.posterior.isel(draw=5, chain=0),
    )
    law = stats.norm(np.polyval(draw["beta"].values[::-1], rows["x"]), draw["sigma"].item())
    assert_allclose(idata.log_likelihood["y"][0, 5], law.logpdf(rows["y"]))
    for plot in (az.plot_trace, az.plot_trace_dist, az.plot_ppc_dist):
        figure = plot(fit.idata, backend="matplotlib").viz["figure"].item()
        assert figure.axes[0].lines
        plt.close(figure)
    assert repr(bl.load(tmp_path / "fit.nc")) == repr(fit)


def test_pymc_simulates_from_the_draws(table):
    model = bl.Model("y ~ x + g", table)
    fit = model.fit("fast", seed=1, draws=100)
    y = pm.sample_posterior_predictive(
        fit.idata,
        model=model.to_pymc(),
        freeze_vars=["beta", "log_scale"],
        random_seed=1,
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    ).posterior_predictive["y"]
    truth = fit.predict(kind="observation")
    assert (abs(y.mean(["chain", "draw"]).values - truth["mean"]) < 5 * truth["sd"] / 20).all()
    assert y.std(["chain", "draw"]).mean() == pytest.approx(truth["sd"].mean(), rel=0.03)


def test_too_many_draws_are_refused(table):
    with pytest.raises(bl.InputError, match="64,000,000 draws of 3 parameters"):
        bl.Model("y ~ x", table).fit("fast", draws=1_000_000, chains=64)
