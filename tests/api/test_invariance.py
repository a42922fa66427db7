"""Units, origins, the order of rows and columns, and how repeats are written change nothing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

MODELS = [
    ("y ~ x + g + s(z)", "gaussian"),
    ("event ~ x + b + s(z)", "binomial"),
    ("count ~ x + z + offset(log(t))", "poisson"),
    ("wait ~ x + z", "gamma"),
    ("y ~ x + z", "student_t"),
]


def assert_same_conclusions(one, other, unit=1.0):
    """About `x`, whose values in `other` are `unit` times those in `one`."""
    assert one.sizes == other.sizes
    mle = [model.mle().summary().loc["x"] for model in (one, other)]
    assert_allclose(mle[1] * unit, mle[0], 1e-5)
    fits = [model.fit("fast", seed=1, draws=250) for model in (one, other)]
    rows = [fit.summary().loc["x"] for fit in fits]
    error = np.hypot(fits[0].mcse["x"], unit * fits[1].mcse["x"])
    assert_allclose(rows[1] * unit, rows[0], atol=5 * error + 1e-6 * rows[0]["sd"])
    assert [d[:25] for d in fits[0].doubts] == [d[:25] for d in fits[1].doubts]
    a, b = (bl.check(fit, seed=1).summary().loc["x"] for fit in fits)
    assert abs(a["tv"] - b["tv"]) < 5 * np.hypot(a["tv_mcse"], b["tv_mcse"]) + 1e-4
    assert a["tv_predicted"] == pytest.approx(b["tv_predicted"], rel=0.02, abs=1e-4)
    return fits


@pytest.mark.parametrize("seed", range(len(MODELS)))
def test_units_origins_and_order(table, seed):
    rng, (formula, family) = np.random.default_rng(seed), MODELS[seed]
    model = bl.Model(formula, table, family=family, target="x")
    units = 10 ** rng.uniform(-9, 9, 2)
    changed = table.iloc[rng.permutation(len(table)), rng.permutation(table.shape[1])].copy()
    changed[["x", "z"]] = (changed[["x", "z"]] + rng.uniform(-1e4, 1e4, 2)) * units
    response, terms = formula.split(" ~ ")
    backwards = f"{response} ~ {' + '.join(terms.split(' + ')[::-1])}"
    other = bl.Model(backwards, changed, family=family, target="x")
    fits = assert_same_conclusions(model, other, units[0])
    before, after = fits[0].predict(kind="link"), fits[1].predict(kind="link").sort_index()
    assert (abs(before["mean"] - after["mean"]) < 5 * before["sd"] * np.sqrt(2 / 1000)).all()


@pytest.mark.parametrize("unit", [1e-10, 1e10])
def test_the_units_of_the_response(table, unit):
    model = bl.Model("y ~ x + s(z)", table)
    assert_same_conclusions(model, model.with_data(table.assign(y=(table["y"] + 1e3) / unit)), unit)


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_separation_is_found_in_any_units(table, seed, overlap):
    rng = np.random.default_rng(seed)
    rows = table[:40].sample(frac=1, random_state=seed)
    rows["event"] = (rows["x"] > 0) ^ (overlap & (rows["x"].abs().rank() <= 8))
    rows["x"] = (rows["x"] + rng.uniform(-1e4, 1e4)) * 10 ** rng.uniform(-9, 9)
    mle = bl.Model("event ~ x + z", rows, family="binomial").mle()
    assert np.isfinite(mle.summary().loc["x", "estimate"]) == overlap
    assert any("separation" in doubt for doubt in mle.doubts) != overlap


@pytest.mark.parametrize(
    ("formula", "family"), [MODELS[0], ("event ~ x + b + s(z, size=5)", "binomial"), *MODELS[2:4]]
)
def test_frequencies_are_repeated_rows(table, formula, family):
    weighted = bl.Model(formula, table, family=family, target="x", weights="w")
    repeated = weighted.with_data(table.loc[table.index.repeat(table["w"])], weights=None)
    fits = assert_same_conclusions(weighted, repeated)
    assert_allclose(weighted.mle().summary(), repeated.mle().summary(), 1e-5)
    a, b = (fit.effects() for fit in fits)
    tolerance = 5 * np.sqrt(2) * a.attrs["mcse"] + 1e-6
    assert ((a - b).abs().max(axis=1) < tolerance * a["sd"]).all()
    for label in weighted.sizes:
        a, b = (fit.smooth(label) for fit in fits)
        assert ((a - b).abs().max(axis=1) < tolerance * (a["upper"] - a["lower"]) / 3.92).all()


@pytest.mark.parametrize("formula", ["y ~ x - 1", "y ~ 0 + g"])
def test_a_model_without_an_intercept(table, formula):
    x = table[["x"]].to_numpy() if "x" in formula else table[["g"]].to_numpy() == ["a", "b", "c"]
    beta = np.linalg.lstsq(x.astype(float), table["y"])[0]
    model = bl.Model(formula, table)
    assert len(model.targets) == len(beta)
    report = bl.report(model, method="fast", replicates=100, seed=1, n_jobs=1)
    assert_allclose(report.summary()["mean"], beta)
    assert_allclose(report.fit.predict()["mean"], x @ beta)
    study = report.studies["fitted"].summary().query("interval == 'credible'")
    assert (study["coverage"] > 0.95 - 4 * np.sqrt(0.05 * 0.95 / 100)).all()
