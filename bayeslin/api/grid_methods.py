"""The forms that a study's method may take, each made into a function from a trial to its rows."""

import inspect
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from bayeslin import cutoff
from bayeslin.api.fits import Fit
from bayeslin.api.models import Model, problem_of
from bayeslin.arguments import one_of
from bayeslin.data.tables import numeric_column, read_table
from bayeslin.errors import InputError
from bayeslin.inference.fitting import METHODS
from bayeslin.studies.jobs import Columns, Method, Trial
from bayeslin.studies.methods import model_columns, result_columns


@dataclass(frozen=True, eq=False)
class _Formula:
    options: Mapping[str, Any]
    engine: str
    tv: bool

    def __call__(self, trial: Trial) -> Columns:
        return model_columns(problem_of(self._model(trial)), self.engine, trial, self.tv)

    def _model(self, trial: Trial) -> Model:
        """By default the targets are the scenario's, less any that this formula leaves out."""
        build = partial(Model, data=trial.data, **self.options)
        if self.options.get("target") is not None:
            return build()
        try:
            return build(target=list(trial.truth))
        except InputError:
            model = build()
        shared = [name for name in trial.truth if name in problem_of(model).spec.design.names]
        return model if shared in ([], model.targets) else build(target=shared)


@dataclass(frozen=True, eq=False)
class _Selector:
    column: str
    options: Mapping[str, Any]
    tv: bool

    def __call__(self, trial: Trial) -> Columns:
        chosen = cutoff.select(numeric_column(read_table(trial.data), self.column), **self.options)
        return result_columns(chosen, trial, self.tv)


@dataclass(frozen=True, eq=False)
class _Function:
    function: Callable[..., Any]
    positional_level: bool
    keywords: tuple[str, ...]
    tv: bool

    def __call__(self, trial: Trial) -> Columns:
        offered = {**trial.parameters, "level": trial.level}
        keywords = {
            name: trial.rngs()[0] if name == "rng" else offered[name] for name in self.keywords
        }
        # A copy, so that a function which edits its table changes no other method's.
        result = self.function(
            deepcopy(trial.data), *[trial.level] * self.positional_level, **keywords
        )
        if isinstance(result, Model):
            return model_columns(problem_of(result), "fast", trial, self.tv)
        if isinstance(result, Fit):
            result = result.summary(trial.level)
        return result_columns(result, trial, self.tv)


def prepared(methods: Any, parameters: Collection[str], tv: bool) -> dict[str, Method]:
    if (
        not isinstance(methods, Mapping)
        or not methods
        or not all(isinstance(k, str) and k for k in methods)
    ):
        raise InputError(
            f'methods must map names to methods, as in {{"linear": "y ~ x"}}; got {methods!r:.80}.'
        )
    return {name: _prepared(name, method, parameters, tv) for name, method in methods.items()}


def _prepared(name: str, method: Any, parameters: Collection[str], tv: bool) -> Method:
    if isinstance(method, Model):
        method = {"formula": method.formula, **problem_of(method).options}
    if isinstance(method, str) and "~" in method:
        method = {"formula": method}
    if isinstance(method, Mapping) and "formula" in method:
        options = dict(method)
        engine = one_of("method", options.pop("method", "fast"), METHODS)
        _check_options(options, Model, "data")
        return _Formula(options, engine, tv)
    if isinstance(method, Mapping) and "sigma" in method:
        options = dict(method)
        column = options.pop("column", "y")
        _check_options(options, cutoff.select, "y")
        return _Selector(column, options, tv)
    if callable(method):
        return _function(name, method, {*parameters, "level", "rng"}, tv)
    raise InputError(
        f'Method {name!r} must be a formula, Model arguments such as {{"formula": "y ~ x"}}, a '
        f'selector such as {{"rule": "golubev", "sigma": 1.0}}, or a function; got {method!r:.80}.'
    )


def _check_options(options: Mapping[str, Any], taker: Callable[..., Any], data: str) -> None:
    known = [name for name in inspect.signature(taker).parameters if name != data]
    for name in options:
        one_of(f"argument of {taker.__name__}", name, known)


def _function(
    name: str, function: Callable[..., Any], offered: Collection[str], tv: bool
) -> _Function:
    """After the table, it gets what it names of `offered`; a second argument is else the level."""
    signature = inspect.signature(function)
    rest = list(signature.parameters.values())[1:]
    keywords = [p.name for p in rest if p.name in offered and p.kind != p.POSITIONAL_ONLY]
    positional = any(
        p.name not in keywords and p.default is p.empty and p.kind < p.VAR_POSITIONAL
        for p in rest[:1]
    )
    try:
        signature.bind("table", *["level"] * positional, **dict.fromkeys(keywords))
    except TypeError as error:
        raise InputError(
            f"Method {name!r} must take the table, and then may take "
            f"{', '.join(sorted(offered))}: {error}."
        ) from None
    return _Function(function, positional, tuple(keywords), tv)
