"""Sampling a posterior's PyMC model with nutpie."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.inference.effort import Effort
from bayeslin.inference.gaussian import cholesky, log_determinant
from bayeslin.inference.nuts import LONG_STEPS, SHORT_STEPS, Chains, function_model, run_nuts
from bayeslin.inference.proposal import TERRITORY_DF
from bayeslin.inference.waiting import compiling, waiting
from bayeslin.models.regression.posterior import Posterior
from bayeslin.models.regression.specification import Specification

type Loader = Callable[[dict[str, np.ndarray]], Any]
"""Gives nutpie's model for one data set."""

_COMPILED: dict[Hashable, Loader] = {}
"""Compiled models by form. They cannot be pickled, so each process makes its own, once."""
_MOST_COMPILED = 64
_BRIEF = 4e7
"""Rows times iterations, below which a single fit takes less time than nutpie's compiling."""
_GRADIENTS, _PER_COLUMN = 6, 0.5
_LEAST_SQUARES, _NO_SCALE, _WITH_SCALE = 3, 22, 65
"""As measured: gradients to an iteration, then a gradient's nanoseconds for each row."""


def nuts_seconds(spec: Specification, posterior: Posterior, effort: Effort) -> float:
    """On one core, to within a factor of two or so. It is counted, so that it always repeats."""
    family, iterations = spec.family, effort.chains * (effort.tune + effort.draws)
    row = _LEAST_SQUARES if family.least_squares else _WITH_SCALE if family.free else _NO_SCALE
    rows = len(spec.design.y) * len(posterior.rows_of(0))
    return _GRADIENTS * iterations * rows * (row + _PER_COLUMN * posterior.space.size) / 1e9


def graph_data(spec: Specification, posterior: Posterior, member: int) -> dict[str, np.ndarray]:
    """One member's arrays, in the user's units, as `model.graph` expects them."""
    space, design, rows = posterior.space, spec.design, posterior.rows_of(member)
    density, p = posterior.density.take(rows), space.columns.p
    trials = 1 if design.trials is None else design.trials
    y = density.y[0] if design.trials is None else np.round(density.y[0] * trials)
    data = {"design": spec.matrix.user_columns(space.index), "response": y}
    data |= density.family.arrays()
    if design.offset is not None:
        data["offset"] = design.offset
    if design.trials is not None:
        data["trials"] = design.trials.astype(np.int64)
    if (density.w[0] != trials).any():
        data["frequency"] = density.w[0] / trials
    if density.penalty.jeffreys:
        data["orthonormal"] = np.ascontiguousarray(space.columns.t.T)
    if (matching := density.penalty.matching) and p > 1:
        data["nuisance"], data["fisher_ridge"] = matching.nuisance, np.diag(matching.ridge)

    to_user, penalty = space.to_user(), density.penalty
    to_working = np.linalg.inv(to_user)
    proposals = [piece.proposal for piece in posterior.pieces(member)]
    centre = np.array([each.mean for each in proposals]) @ to_user.T
    root = np.array([each.root for each in proposals])
    if len(rows) == 1:
        ridge = penalty.ridge[0]
        penalty = penalty.plus(np.diag(np.sqrt(ridge))[ridge > 0], np.zeros((ridge > 0).sum()))
        data["centre"], data["root"] = centre[0, :p], space.transform @ root[0, :p, :p]
        if space.n_free:
            data["scale_centre"] = centre[0, p:]
            data["scale_root"] = cholesky(root[0, p:] @ root[0, p:].T)
    else:
        data["centre"], data["root"] = centre, to_user @ root
        data["ridge"] = penalty.ridge * np.ones((len(rows), 1))
        data["piece_constant"] = penalty.constant + log_determinant(root)
        if posterior.shared[rows].any():
            same = posterior.component[rows] == posterior.component[rows, None]
            claim = posterior.log_mass[rows] - log_determinant(root)
            data["claim"] = np.where(same, claim - claim.max(), -1e30)
            data["inverse_root"] = np.linalg.solve(root, to_working)
    if len(penalty.root):
        data["prior_root"], data["prior_centre"] = penalty.root @ to_working, penalty.centre
    return {name: np.array(value, order="C") for name, value in data.items()}


def pymc_model(spec: Specification, posterior: Posterior, data: dict[str, np.ndarray]) -> Any:
    from bayeslin.models.regression.graph import build_graph

    names = [spec.matrix.names[i] for i in posterior.space.index]
    return build_graph(spec.family, data, names, spec.prior.jeffreys, TERRITORY_DF)


def compiled(form: Hashable, build: Callable[[], Loader], data: dict[str, np.ndarray]) -> Any:
    """nutpie's model of these data. A process builds each `form` once."""
    with compiling():
        if form not in _COMPILED:
            if len(_COMPILED) >= _MOST_COMPILED:
                _COMPILED.clear()
            _COMPILED[form] = build()
        return _COMPILED[form](data)


def _start(dimension: int, seed: int) -> Floats:
    return np.random.default_rng(seed).normal(0, 0.5, dimension)


def natively(graph: Any) -> Loader:
    """nutpie's own build: the fastest gradients, on all cores, after seconds of compiling."""
    import nutpie

    model = nutpie.compile_pymc_model(graph)
    model = replace(model, initial_point_func=partial(_start, model.n_dim))
    names = {variable.name for variable in model.shared_var_keys}
    return lambda data: model.with_data(**{name: data[name] for name in names & data.keys()})


def through_python(graph: Any) -> Loader:
    """PyMC's gradient, which it keeps on disk between processes, called one chain at a time.

    The data are its arguments, and not the graph's shared variables, so threads can share it.
    """
    import pymc as pm
    from pytensor import tensor as pt
    from pytensor.gradient import grad
    from pytensor.graph import clone_replace

    log_density = pm.pytensorf.rewrite_pregrad(graph.logp())
    (joined,), u = pm.pytensorf.join_nonshared_inputs(
        graph.initial_point(), [log_density], graph.value_vars
    )
    given = {each: each.type() for each in graph.data_vars}
    lengths = {n: pt.constant(n.get_value(), dtype=n.dtype) for n in graph.dim_lengths.values()}
    value = clone_replace(joined, given | lengths)
    inputs, outputs = [u, *given.values()], [value, grad(value, u)]
    function = pm.compile(inputs, outputs, mode="NUMBA", on_unused_input="ignore").vm.jit_fn
    types = {each.name: each.dtype for each in given}

    def load(data: dict[str, np.ndarray]) -> Any:
        arrays = [data[name].astype(dtype) for name, dtype in types.items()]
        centre = np.append(data["centre"], data.get("scale_centre", []))
        root, p = np.zeros((len(centre),) * 2), len(data["centre"])
        root[:p, :p], root[p:, p:] = data["root"], data.get("scale_root", 0)
        function(np.zeros(len(centre)), *arrays)  # Numba compiles now, where Ctrl-C can stop it
        start = partial(_start, len(centre))
        return function_model(lambda u: function(u, *arrays), centre, root, start)

    return load


@waiting("Sampling with NUTS")
def sample_nuts(
    spec: Specification, posterior: Posterior, member: int, rng: np.random.Generator, effort: Effort
) -> Chains:
    """Draws of the user's coefficients, then of the log scales."""
    family, size = spec.family, posterior.space.size
    data = graph_data(spec, posterior, member)
    # Compiled code fixes the numbers of coefficients, scales and rows, and which axes have length
    # one. An ordinal family's name does not say how many thresholds it has.
    shapes = tuple((name, tuple(n == 1 for n in value.shape)) for name, value in data.items())
    form = (
        family.name,
        family.link.name,
        tuple(family.known.items()),
        size,
        len(family.free),
        len(spec.design.y),
        shapes,
    )
    work = posterior.cost * effort.chains * (effort.draws + effort.tune)
    brief = (
        (effort.cores is None or effort.seldom) and work < _BRIEF and "piece_constant" not in data
    )
    build = through_python if brief else natively
    model = compiled((form, brief), lambda: build(pymc_model(spec, posterior, data)), data)
    mild = posterior.cost > 100 * size and not family.free and not posterior.fallback
    acceptance = LONG_STEPS if mild else SHORT_STEPS
    if brief:
        return run_nuts(model, rng, replace(effort, cores=1), acceptance)

    def read(drawn: Any) -> Floats:
        logs = (np.log(drawn[each.name].values - each.floor) for each in family.free)
        return np.dstack([drawn["beta"].values, *logs])

    return run_nuts(model, rng, effort, acceptance, read)
