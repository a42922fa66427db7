"""Linear models: principal components, ridge and Landweber, against their textbook forms."""

import numpy as np
import pytest
import scipy.linalg
from cutoff import literal

from bayeslin import BayeslinWarning, InputError
from bayeslin.cutoff import select, select_linear

pytestmark = pytest.mark.filterwarnings("error")
every_smoother = pytest.mark.parametrize("smoother", ["spectral", "ridge", "landweber"])

RNG = np.random.default_rng(3)
X = RNG.standard_normal((60, 15)) / np.arange(1, 16)
BETA, A = 5 / np.arange(1, 16) ** 2, RNG.standard_normal(15)
Z = X @ BETA + 0.3 * RNG.standard_normal((20, 60))


@pytest.mark.parametrize("rule", ["golubev", "akaike"])
def test_spectral_is_the_weighted_sequence_of_principal_components(rule):
    values, vectors = (part[..., ::-1] for part in np.linalg.eigh(X.T @ X))
    roots = np.sqrt(values)
    expected = select(Z @ X @ vectors / roots, 0.3, weights=A @ vectors / roots, rule=rule)
    chosen = select_linear(X, Z, A, 0.3, rule=rule)
    assert chosen.cutoff.tolist() == chosen.parameter.tolist() == expected.cutoff.tolist()
    assert chosen.estimate == pytest.approx(expected.estimate)
    assert chosen.sd == pytest.approx(expected.sd)


def ridge_vector(penalty):
    return X @ np.linalg.solve(X.T @ X + penalty * np.eye(15), A)


def landweber_vector(iterations):
    coefficients = np.zeros((15, 60))
    for _ in range(int(iterations)):
        coefficients += X.T @ (np.eye(60) - X @ coefficients) / np.sum(X**2)
    return A @ coefficients


@pytest.mark.parametrize(
    ("smoother", "vector"), [("ridge", ridge_vector), ("landweber", landweber_vector)]
)
def test_smoothers_match_their_definitions_without_eigenvalues(monkeypatch, smoother, vector):
    for library in np.linalg, scipy.linalg:
        for name in "svd", "svdvals", "eig", "eigh", "eigvalsh", "pinv", "lstsq":
            monkeypatch.delattr(library, name)
    chosen = select_linear(X, Z, A, 0.03, smoother=smoother)
    for row in np.argsort(chosen.cutoff)[:3]:
        expected = vector(chosen.parameter[row])
        assert chosen.estimate[row] == pytest.approx(expected @ Z[row])
        assert chosen.sd[row] == pytest.approx(0.03 * np.linalg.norm(expected))


def test_ridge_thresholds_use_the_variance_of_each_difference():
    penalties = np.append(np.sum(X**2) * 2.0 ** -(np.arange(321) / 8), 0)
    values = np.linalg.eigvalsh(X.T @ X)
    freedom = (values / (values + penalties[:, None])).sum(axis=1)
    vectors, tenth = np.array([ridge_vector(p) for p in penalties]), np.argmax(freedom >= 10)
    unit = np.sum(vectors[tenth] ** 2) / freedom[tenth]

    def noise(vector):
        return 0.3 * np.sqrt(unit) * literal.envelope(vector @ vector / unit)

    trace = select_linear(X, Z[0], A, 0.3, smoother="ridge").trace()
    kept = vectors[trace.candidates - 1]
    expected = [
        noise(u) + max(abs((v - u) @ Z[0]) - noise(v - u) for v in kept[i:])
        for i, u in enumerate(kept)
    ]
    assert trace.criterion == pytest.approx(expected)


@every_smoother
@pytest.mark.parametrize("columns", [1, 2, 15])
def test_the_path_ends_at_least_squares_whose_residuals_give_sigma(smoother, columns):
    x, a = X[:, :columns], A[:columns]
    coefficients, squares = np.linalg.lstsq(x, Z[0])[:2]
    chosen = select_linear(x, Z[0], a, "estimate", smoother=smoother)
    assert chosen.sigma == pytest.approx(np.sqrt(squares[0] / (60 - columns)))
    assert chosen.trace().path[-1] == pytest.approx(a @ coefficients)


@every_smoother
def test_units_change_no_cutoff(smoother):
    expected = select_linear(X, Z, A, 0.3, smoother=smoother)
    chosen = select_linear(1e120 * X, 1e-30 * Z, 1e170 * A, 0.3e-30, smoother=smoother)
    assert chosen.cutoff.tolist() == expected.cutoff.tolist()
    assert chosen.estimate == pytest.approx(1e20 * expected.estimate)


@every_smoother
def test_a_blurred_curve_is_recovered_far_better_than_by_least_squares(smoother):
    points = (np.arange(50) + 0.5) / 50
    blur, curve = np.exp(-0.5 * ((points - points[:, None]) / 0.03) ** 2), np.sin(np.pi * points)
    z = blur @ curve + 0.02 * np.random.default_rng(4).standard_normal((200, 50))
    chosen = select_linear(blur, z, np.eye(50)[20], 0.02, smoother=smoother)
    unsmoothed = np.linalg.solve(blur, z.T)[20]
    assert np.abs(chosen.estimate - curve[20]).mean() < np.abs(unsmoothed - curve[20]).mean() / 100


@every_smoother
def test_only_an_unidentified_functional_warns(smoother):
    twins = X[:, [0, 1, 1]]
    total = select_linear(twins, Z[0], [0, 1, 1], 0.3, smoother=smoother)
    assert total.trace().path[-1] == pytest.approx(np.linalg.lstsq(X[:, :2], Z[0])[0][1])
    with pytest.warns(BayeslinWarning, match="not identified"):
        select_linear(twins, Z[0], [0, 1, 0], 0.3, smoother=smoother)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": Z[0, :5]}, "60 rows"),
        ({"functional": [1]}, "15 columns"),
        ({"functional": 0 * A}, "functional is all zero"),
        ({"x": X * np.nan}, r"x\[0, 0\] is NaN"),
        ({"x": X[:, [0, 0]], "functional": [1, -1]}, "orthogonal"),
        ({"x": X[:15], "z": Z[0, :15], "sigma": "estimate"}, "no residuals"),
        ({"z": X @ BETA, "sigma": "estimate"}, "exactly"),
        ({"smoother": "ridge", "rule": "akaike"}, "spectral"),
        ({"smoother": "lasso"}, "Unknown smoother"),
    ],
)
def test_bad_models_are_named(change, message):
    with pytest.raises(InputError, match=message):
        select_linear(**{"x": X, "z": Z[0], "functional": A, "sigma": 0.3} | change)
