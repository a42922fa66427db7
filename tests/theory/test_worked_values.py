"""Each bound against a value worked out from the thesis, apart from the package.

A bound that is too large still holds, and a slack one holds with a term missing, so only its value
shows that it is the theorem's. The working is in the comments, with the corrections that
docs/theory.md lists. Every constant differs from its default, and omega is above zero.
"""

import math

import numpy as np
import pytest

from bayeslin import theory

CONFIDENCE = 1 - 4 * math.exp(-8)  # x = 8, so sqrt(2x) = 4 and exp(-x) = 0.000335462628.
INFORMATION = 4 * np.eye(9)


def near(value):
    return pytest.approx(value, rel=1e-8, abs=0)


def regular(omega=2e-7, slope=2e-7):
    """p = 9 and q = 4. B has trace 16 and norm 8; the target's has trace 4 and norm 2."""
    return theory.Conditions.of(
        INFORMATION,
        range(4),
        n=1000,
        delta=lambda r: slope * r,
        variance=4 * np.diag([2, 1, 0.5, 0.5, 8, 1, 1, 1, 1]),
        omega=omega,
        nu0=0.5,
        g=4,
        b=0.25,
        confidence=CONFIDENCE,
    )


def quiet(p=2, b=0.25):
    """The score is so small that the tail's conditions set r0."""
    return theory.iid_conditions(
        np.eye(p), 0, n=1e4, delta=1e-3, omega=1e-3, nu0=0.1, b=b, confidence=CONFIDENCE
    )


def test_the_quantiles():
    assert theory.norm_quantile(9, 8) == 3 + 4
    assert theory.entropy_quantile(9, 8) == 2 * 3 + 4
    assert theory.entropy_quantile(9, 8, g=4) == 10 + (8 / 16 + 1) * 36 / 4
    assert theory.score_quantile(np.array([2.0, 2.0]), 8) == near(10)  # 4 + 6 * 8 * 2 = 100
    # 200 eigenvalues of 2: 400 + 2 sqrt(8 * 800) + 2 * 8 * 2 = 592, above the printed 496.
    assert theory.score_quantile(np.full(200, 2.0), 8) == near(math.sqrt(592))


def test_the_radii_and_the_spread():
    c = regular()
    assert (c.p, c.q, c.x, c.critical_dimension) == near((9, 4, 8, 0.324))
    assert c.z_b == near(10)  # 0.5 sqrt(16 + 6 * 8 * 8)
    assert c.z_target == near(5)  # 0.5 sqrt(4 + 6 * 8 * 2)
    assert c.h0 == near(11)  # 5 + 2 + 4
    assert c.roughness(8) == near(1.41e-5)  # 6 * 0.5 * 23.5 * 2e-7
    # Theorem 3, with zH(8 + log 2) = 24.05958285: 2 (10 + 3 * 24.05958285 * 2e-7) / 0.25.
    assert c.r0 == pytest.approx(80.000115485998, abs=1e-11)
    assert c.spread == near(0.002408005324)  # (2e-7 r0 + 1.41e-5) r0
    assert c.exponent == near(0.05297611713)  # 22 spread
    # (1.21): exp(0.1926407040 + 0.0006709253) + 4 exp(0.0529761171 + 0.0006709253).
    assert c.rho0 == near(5.433709328)


def test_the_other_conditions_on_r0():
    assert quiet().r0 == near(13.61143140)  # sqrt((6 log(4e) + 32) / 0.25)
    assert quiet(100, b=0.5).r0 == near(33.39387415)  # (10 + sqrt(16 + 100 log(2e))) / sqrt(0.5)


def test_lemma_6():
    more = regular().scaled(25)
    assert (more.n, more.omega, more.g, more.delta(10)) == near((25_000, 4e-8, 20, 4e-7))


# Below, t = rho0 exp(-x) = 0.001822806411, e = 2 h0 spread = 0.05297611713,
# TV = 1 - exp(-e) + exp(-x) + t = 0.05375560625, and Delta = 2e + 6 (exp(-x) + t) = 0.1189018485.
@pytest.mark.parametrize(
    ("theorem", "bound", "lower", "value"),
    [
        ("Theorem 1", theory.gradient_bound, 0, 0.002408005324),  # spread
        ("Corollary 1", theory.quadratic_bound, 0, 0.1926407040),  # r0 spread
        ("Corollary 3", lambda c: theory.quadratic_bound(c, target=True), 0, 0.02648805856),
        ("Theorem 2", theory.score_bound, 0, 10),
        ("Corollary 4", lambda c: theory.score_bound(c, target=True), 0, 5),
        ("Theorem 5", lambda c: theory.tail_bound(c, target=True), 0, 0.001822806411),  # t
        ("Theorem 6", theory.tail_moment_bound, 0, 0.005468419232),  # 3t
        # 0.3 exp(-e) - exp(-x) - t, and 0.3 exp(e + 2 exp(-x)) + t.
        ("Theorems 7 and 8", lambda c: theory.probability_bound(c, 0.3), 0.28236253, 0.3183564444),
        # exp(-e) - 3 exp(-x) - t, and exp(e + 2 exp(-x)) + 3t.
        ("Corollaries 6 and 8", theory.second_moment_bound, 0.9455734685, 1.060580546),
        # TV + sqrt(4 * 0.1^2 + 1.1^2 * 0.2^2) / 2.
        ("Corollaries 7 and 8", lambda c: theory.recentred_bound(c, 0.1, 0.2), 0, 0.2024162937),
        ("Theorem 9", theory.tv_bound, 0, 0.05375560625),
        ("Theorem 9", theory.moment_bound, 0, 0.1189018485),
        # TV + sqrt(4 Delta^2 + (1 + Delta)^2 Delta) / 2 = TV + 0.2266102042.
        ("Corollary 9", theory.ellipsoid_bound, 0, 0.2803658104),
    ],
)
def test_a_bound_has_its_worked_value(theorem, bound, lower, value):
    found = bound(regular())
    assert (found.theorem, found.vacuous, found.confidence) == (theorem, False, CONFIDENCE)
    assert (found.lower, found.value) == near((lower, value))


def test_a_bound_is_vacuous_past_the_conditions_of_its_proof():
    assert not theory.recentred_bound(regular(), 0.5, 0).vacuous
    assert theory.recentred_bound(regular(), 0.51, 0).vacuous  # Lemma 3
    assert theory.moment_bound(regular(1.5e-6, 1.5e-6)).value < 1
    assert theory.moment_bound(regular(2e-6, 2e-6)).value == math.inf  # 4 h0 spread = 1.06
    assert theory.gradient_bound(regular(slope=0.013)).vacuous  # delta(r0) = 1.04
    assert theory.flatness([[1]], [[0.51]], [0]).tau(1) == math.inf


def test_a_vacuous_bound_on_a_probability_is_1():
    c, prior = regular(slope=0.01), theory.flatness(INFORMATION, np.eye(9), np.ones(9))
    for bound in (
        theory.tv_bound(c),
        theory.tail_bound(c),
        theory.probability_bound(c, 0.3),
        theory.recentred_bound(c, 0.1, 0.2),
        theory.ellipsoid_bound(c),
        theory.gaussian_prior_bound(c, prior),
        theory.smooth_prior_bound(c, lambda r: r, peak=2),
    ):
        assert (bound.lower, bound.value, bound.vacuous) == (0, 1, True), bound.theorem
    assert theory.gaussian_distance([3], [[1]], [[1]]) == 1


def test_theorems_3_and_4():
    assert theory.likelihood_ratio_bound(quiet(), 16).value == near(math.exp(-32))
    # With p = 2 the chi-square's tail is exp(-b r0^2 / 2) = exp(-19) / 64. The spread is
    # (1e-5 r0 + 0.6 (2 sqrt(2) + 4) 1e-5) r0 = 0.002410378651, and (1.17) multiplies the tail by
    # 4 exp(r0 spread + 2 exp(-x)).
    assert theory.tail_bound(quiet()).value == near(3.620969605e-10)


def test_theorem_4_where_the_chi_squares_tail_underflows():
    # r0 = 16 sqrt(50), so b r0^2 = 1600 and r0 spread = 640. Lemma 2 bounds the tail.
    c = theory.Conditions.of(
        np.eye(2), 0, n=1, delta=lambda r: 0.05, b=1 / 8, confidence=CONFIDENCE
    )
    expected = 8 * math.exp(640 + 2 * math.exp(-8) - (40 - math.sqrt(2)) ** 2 / 2)
    assert theory.tail_bound(c).value == near(expected)


def test_section_1_3():
    # With h0 = 5.7, Theorem 9 gives 0.02916672779. With a = 0.001 r0 and Theorem 4's tail t, the
    # prior adds 1 - exp(-a) (1 - t) / (exp(a) + 1e8 t).
    bound = theory.smooth_prior_bound(quiet(), lambda r: 0.001 * r, peak=1e8)
    assert bound.value == pytest.approx(0.089584427377142, abs=1e-13)


def test_the_rows_that_outweigh_a_smooth_prior():
    # The likelihood is quadratic, so Theorem 9 gives (1 + 5 exp(2 exp(-x))) exp(-x) at every n, and
    # the bound bites once exp(-2a) is above that. Here a = r0 sqrt(100 / n), and r0 = 4 * 7.
    c = theory.iid_conditions([[1]], 0, n=100, delta=0, confidence=CONFIDENCE)
    floor = (1 + 5 * math.exp(2 * math.exp(-8))) * math.exp(-8)
    rows = theory.smooth_prior_bound(c, lambda r: r, peak=1).n_to_bite
    assert rows == pytest.approx(100 * (2 * 28 / math.log(floor)) ** 2, abs=2)


def test_theorem_10():
    prior = theory.flatness(INFORMATION, np.diag([0.04, 0.08, *[0] * 7]), [0.5, -0.25, *[1] * 7])
    assert (prior.eps, prior.d) == near((0.02, math.sqrt(0.01**2 + 0.02**2)))
    assert prior.beta == near(0.01403741845)  # sqrt(0.02^2 / 4.04 + 0.02^2 / 4.08)
    assert prior.tau(10) == near(0.1227708344)  # sqrt(1.02 (3 beta + 0.02 * 10)^2 + 0.0005) / 2
    assert theory.gaussian_prior_bound(regular(), prior).value == near(0.1765264406)  # TV + tau
    # Four times the rows: sqrt(0.02^2 / 16.04 + 0.02^2 / 16.08).
    assert (prior.scaled(4).eps, prior.scaled(4).beta) == near((0.005, 0.007057852205))


def test_lemma_3_and_the_exact_shift():
    # The precisions' ratios are 1.25 and 0.9: sqrt(0.25^2 + 0.1^2 + 5 * 0.1^2 + 0.9 * 0.5^2) / 2.
    bound = theory.gaussian_distance([0.1, 0.5], np.diag([4, 1]), np.diag([5, 0.9]))
    assert bound == near(math.sqrt(0.3475) / 2)
    assert theory.gaussian_distance([0], [[1]], [[0.49]]) == 1
    assert theory.shift_distance(-2) == near(0.6826894921)  # The normal's mass within one sd.


def truncated(omitted=(0.3, 0.4), slope=0.1):
    """Two targets with D2 = 4 I, then one kept term and two omitted ones, all orthonormal."""
    information = np.diag([4.0, 4, 1, 1, 1])
    information[:2, 2:] = [[0.96, 0.72, 0], [0, 0, 0.405]]
    information[2:, :2] = information[:2, 2:].T
    return theory.truncation(information, 2, omitted, delta=lambda r: slope * r)


def test_theorem_12():
    found = truncated()
    assert found.nu == near(0.36)  # (0.96^2 + 0.72^2) / 4
    assert found.b == near(0.1296)  # 0.72^2 / 4
    assert found.rho == near(0.135)  # |(0.72 * 0.3, 0.405 * 0.4)| / 2
    assert found.information_error == near(0.2025)  # (3.6): 0.1296 / 0.64
    assert found.trace_error == near(0.0820125)  # (3.7): 2 * 0.2025^2
    # (3.8), with |kappa| = 0.5: (0.135 + 2 * 0.05 * 0.5) / 0.8 + 3 * 0.15 * 0.5.
    assert found.bias == near(0.45625)
    random = (0.2025 + 0.45) * 2 * (math.sqrt(2) + 2 * 8)
    assert found.centre_error(CONFIDENCE, a=2) == near(0.45625 + random)  # (3.10)
    assert not truncated(slope=0.33).vacuous
    assert truncated(slope=0.34).vacuous  # delta(3 |kappa|) = 0.51
    assert truncated(omitted=(1.2, 1.6), slope=0).vacuous  # rho = 0.54
    assert theory.truncation(np.eye(2), 1, [1]).bias == 0


def test_theorem_14():
    # gamma^2 = (3 + 1)^-3 = 1/64, and rho = sqrt(q) gamma^2 / (1 - nu).
    one, nine = (theory.smooth_truncation(3, 1.5, nu=0.2, q=q) for q in (1, 9))
    assert (one.rho, one.b, one.curvature) == near((1.25 / 64, 1.25 / 64, 0))
    assert (nine.rho, nine.b) == near((3.75 / 64, 9 / 64))


COLUMN = [[1], [2], [2], [4]]


def test_theorem_13():
    # F = 4 * 25, so the largest h is 0.16, 1 / N1 = 4 * 0.16 and 1 / N2 = 0.5 * 0.16.
    c = theory.noise_conditions(COLUMN, 0, k2=4, lipschitz=3, s=0.5, g1=2)
    assert (c.n1, c.n2, c.omega, c.g) == near((1.25**2, 12.5, 2 / 12.5, 2 * 1.25))
    assert c.delta(5) == near(3 * 5 / (8 * 1.25))
    assert (c.scaled(4).n1, c.scaled(4).n2) == near((6.25, 50))


def test_theorem_15():
    # F = 25 and V = 50. The last row has h = 0.64, a share 32 / 50 of V, and sqrt(h) / d'' = 1.6.
    rows = {"curvature": [5, 1, 2, 0.5], "variances": [6, 2, 1, 2], "g1": 2}
    c = theory.glm_conditions(COLUMN, 0, lipschitz=3, **rows)
    assert (c.n1, c.n2, c.omega, c.g) == near((1.25**2, 1.6**-2, 0, 2 * 1.25))
    assert (*c.b_eigenvalues, c.delta(5)) == near((2, 3 * 5 * 1.6))
    assert theory.glm_conditions(COLUMN, 0, **rows).delta(5) == near(math.expm1(5 * 0.8))
