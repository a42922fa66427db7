"""`derived`, against R, Fieller's interval and NumPy."""

import json

import numpy as np
import pytest
from scipy.special import expit, logit, ndtri
from simulated import REFERENCE, needs_reference
from targets.trials import trial

import bayeslin as bl
from bayeslin.api.models import problem_of
from bayeslin.cli.main import run
from bayeslin.targets.written import parse_target

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

TABLE = trial()


def linear(expression, formula="v ~ t + x", **options):
    return bl.Model(formula, TABLE, target=bl.derived(expression, name="f"), **options)


@needs_reference
@pytest.mark.parametrize(("link", "quantile"), [("logit", logit(0.9)), ("probit", ndtri(0.9))])
def test_gives_rs_effective_doses(link, quantile):
    entries = json.loads((REFERENCE / "r_models/answers.json").read_text())["entries"]
    (entry,) = (each for each in entries if each["id"] == f"budworm_ed50_{link}")
    targets = [
        bl.derived("-Intercept / ldose", "ed50"),
        bl.derived(f"({quantile} - Intercept) / ldose", "ed90"),
    ]
    path = REFERENCE / "r_models" / entry["file"]
    model = bl.Model(entry["formula"], path, family="binomial", link=link, target=targets)
    mle, intervals = model.mle().summary(), model.intervals()
    for name in model.targets:
        theirs = entry["numbers"][name]
        assert mle.loc[name, "estimate"] == pytest.approx(theirs["estimate"], rel=entry["rtol"])
        # R takes the expected information, which is the observed one only under the logit.
        assert mle.loc[name, "se"] == pytest.approx(theirs["se"], 1e-6 if link == "logit" else 0.03)
        width = intervals.loc[name, "upper"] - intervals.loc[name, "lower"]
        assert 0.95 < width / (3.92 * theirs["se"]) < 1.3


ONE_ARGUMENT = "log log2 log10 log1p exp2 expm1 sqrt square sin cos tan tanh arcsin arctan arcsinh"


@pytest.mark.parametrize(
    ("expression", "function"),
    [
        *(
            (f"{name}(t * x)", lambda t, x, name=name: getattr(np, name)(t * x))
            for name in ONE_ARGUMENT.split()
        ),
        ("logit(t) - expit(x)", lambda t, x: logit(t) - expit(x)),
        ("-t**x / +x + power(2, t) * np.pi", lambda t, x: -(t**x) / x + 2**t * np.pi),
        ("exp(t - x**2)", lambda t, x: np.exp(t - x**2)),
        ("1 - exp(t)", lambda t, x: 1 - np.exp(t)),
        ("(t - 2 * x) / sqrt(4)", lambda t, x: t / 2 - x),
        ("I(t + 1)", lambda t, x: t + 1),
    ],
)
def test_values_and_gradients(expression, function):
    targets = problem_of(linear(expression)).targets
    theta = np.random.default_rng(0).uniform(0.2, 0.8, (5, 4))
    assert targets.in_units(targets.value(theta))[:, 0] == pytest.approx(function(*theta.T[1:3]))
    up, down = (targets.value(theta[:, None] + side * np.eye(4)) for side in (1e-6, -1e-6))
    assert targets.gradient(theta) == pytest.approx((up - down).mT / 2e-6, abs=1e-6)


def test_a_weighted_sum_is_a_contrast():
    both = [bl.derived("(t - x) / 2"), bl.contrast({"t": 0.5, "x": -0.5})]
    fit = bl.Model("v ~ t + x", TABLE, target=both).fit("fast", seed=1)
    assert fit.engine == "exact"
    assert np.allclose(*fit.summary().iloc[-2:].to_numpy())


@pytest.mark.parametrize(
    "expression", ["t:arm[T.c d] / log(z)", "`t:arm[T.c d]` / `log(z)`", "t : arm[T.c d]/log( z )"]
)
def test_a_coefficients_name_needs_no_backticks(expression):
    found = linear(expression, "v ~ t * arm + log(z)").mle().summary()["estimate"]
    assert found["f"] == pytest.approx(found["t:arm[T.c d]"] / found["log(z)"])


@pytest.mark.parametrize(
    "expression", ["t / noise", "noise / (x - t)", "t / noise**2", "t * noise**-1", "log(noise**2)"]
)
def test_a_denominator_that_may_be_zero_gives_no_short_interval(expression):
    model = linear(expression, "v ~ t + x + noise")
    found, fit = model.intervals().loc["f"], model.fit("fast", seed=1)
    assert found[["lower", "upper"]].tolist() == [-np.inf, np.inf]
    assert "zero" in found["note"]
    with pytest.warns(bl.BayeslinWarning, match="may be zero"):
        row = fit.summary().loc["f"]
    assert row[["lower", "upper"]].tolist() == [-np.inf, np.inf]
    assert row[["mean", "sd"]].isna().all()


def test_it_is_unbounded_whenever_the_denominators_interval_holds_zero():
    rng, both = np.random.default_rng(0), ["x", bl.derived("(t + Intercept) / x")]
    holds = []
    for _ in range(24):
        table = TABLE.assign(v=rng.normal(0.18 * TABLE["x"] + rng.normal(0, 0.2)))
        slope, ratio = bl.Model("v ~ t + x", table, target=both).intervals().itertuples()
        holds.append(slope.lower <= 0 <= slope.upper)
        assert np.isinf(ratio.upper) or not holds[-1]
    assert 5 < sum(holds) < 19


def test_where_it_is_undefined_there_are_no_figures():
    model = linear("log(-x)")
    fit = model.fit("fast", seed=1)
    for table in (model.mle().summary(), model.intervals().iloc[:, :3], fit.summary()):
        assert table.loc["f"].isna().all()
    assert "undefined in 100" in fit.doubts[0]
    with pytest.raises(bl.InputError, match="no Gaussian"):
        bl.check(fit)
    with pytest.raises(bl.InputError, match="undefined or infinite"):
        bl.coverage(model, replicates=2, n_jobs=1)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("", "takes text"),
        (3, "takes text"),
        ("t +", "Cannot read"),
        ("t ^ 2", r"\*\*"),
        ("t / dose", "Unknown coefficient"),
        ("t / arm", "several coefficients"),
        ("log2(z)", r"Write `log\(z\)`"),
        ("abs(t)", "not a smooth function"),
        ("t > 0", "not a smooth function"),
        ("t % 2", "not a smooth function"),
        ("scale(t)", "not a smooth function"),
        ("t + 'a'", "not a smooth function"),
        ("open('a')", "Unknown function"),
        ("[t][0]", "not allowed"),
        ("2 + 2", "constant"),
        ("t - t", "constant"),
        ("t / 0", "constant or undefined"),
        ("t * 9**9**9", "undefined or infinite"),
        ("log(" * 150 + "t" + ")" * 150, "above the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_expressions_are_refused(expression, words):
    with pytest.raises(bl.InputError, match=words):
        linear(expression, "v ~ t + arm + log(z)")


def test_it_cannot_take_a_coefficients_name():
    with pytest.raises(bl.InputError, match="already a coefficient"):
        bl.Model("v ~ t + x", TABLE, target=bl.derived("t / x", name="t"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C(arm)[T.b]", "C(arm)[T.b]"),
        ("effect(treated)", bl.effect("treated")),
        ("effect('t', scale=ratio, by=`age group`)", bl.effect("t", scale="ratio", by="age group")),
        ("effect(Sepal.Width, values=(-1, 2.5))", bl.effect("Sepal.Width", values=(-1, 2.5))),
        ("derived(arm[T.c d] / power(x, 2))", bl.derived("arm[T.c d] / power(x, 2)")),
        ('derived("-a / b", name="ED 50")', bl.derived("-a / b", "ED 50")),
    ],
)
def test_a_target_can_be_written_as_text(text, expected):
    assert parse_target(text) == expected


@pytest.mark.parametrize(
    "text", ["effect()", "effect(t, ratio)", "effect(t, size=1)", "effect(t + 1)", "effect(t)(x)"]
)
def test_text_that_is_no_target_is_refused(text):
    with pytest.raises(bl.InputError, match="Cannot read the target"):
        parse_target(text)


def test_the_command_line_takes_such_targets(tmp_path, capsys):
    TABLE.to_csv(path := tmp_path / "trial.csv", index=False)
    targets = ["--target", "effect(t, scale=ratio)", "--target", "derived(t / x, name=quotient)"]
    options = ["--family=binomial", "--method=fast", "--replicates=20", "--jobs=1", "--seed=1"]
    with pytest.raises(SystemExit) as stop:
        run(["report", str(path), "y ~ t + x", *targets, *options])
    assert not stop.value.code
    printed = capsys.readouterr().out
    assert "risk ratio (t)" in printed
    assert "quotient is t / x" in " ".join(printed.split())
