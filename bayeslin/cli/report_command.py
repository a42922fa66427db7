"""`bayeslin report`: fit a table, and say whether the error bars can be trusted."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayeslin.cli import reading
from bayeslin.cli.outputs import refuse_unsafe
from bayeslin.errors import InputError
from bayeslin.text import printable

if TYPE_CHECKING:
    from bayeslin.priors import PriorLike

_FAMILIES = (
    "gaussian, binomial, poisson, negative_binomial, exponential, gamma, student_t or logistic "
    "(logistic noise; for a yes-or-no response, use binomial); weibull, lognormal or cox for "
    "times to an event; ordinal for ordered categories."
)
_NORMAL = re.compile(r"normal\s*\((?:\s*mean\s*=)?([^,]+),(?:\s*sd\s*=)?([^,]+)\)")


def report(
    data: Annotated[
        str, typer.Argument(help="A table's path, or a shipped data set such as challenger.")
    ],
    formula: Annotated[str, typer.Argument(help="Such as 'y ~ x + C(group) + s(age)'.")],
    family: Annotated[str, typer.Option(help=_FAMILIES)] = "gaussian",
    link: Annotated[
        str | None, typer.Option(help="logit, probit or cloglog; or log or inverse.")
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(
            help="A column or coefficient, 'effect(treated, scale=ratio, by=sex)' or "
            "'derived(-Intercept / dose, name=ED50)'; repeat it for more. Default: all."
        ),
    ] = None,
    prior: Annotated[
        str | None, typer.Option(help="flat, jeffreys, matching, or 'normal(MEAN, SD)'.")
    ] = None,
    scale: Annotated[float | None, typer.Option(help="A known noise level.")] = None,
    shape: Annotated[
        float | None, typer.Option(help="A known shape or degrees of freedom.")
    ] = None,
    weights: Annotated[str | None, typer.Option(help="A column of frequencies.")] = None,
    cluster: Annotated[str | None, typer.Option(help="A column of cluster labels.")] = None,
    sampling_weights: Annotated[
        str | None, typer.Option(help="A column of survey or inverse-probability weights.")
    ] = None,
    strata: Annotated[str | None, typer.Option(help="A column of a survey's strata.")] = None,
    method: Annotated[
        str | None,
        typer.Option(help="The fit's engine: nuts or fast. Default: nuts, if under 5 seconds."),
    ] = None,
    replicates: Annotated[
        int | None,
        typer.Option(help="Data sets in each coverage study. Default: until the verdict settles."),
    ] = None,
    level: Annotated[float, typer.Option(help="The intervals' probability.")] = 0.95,
    seed: Annotated[int | None, typer.Option(help="Default: a fresh one, which is shown.")] = None,
    jobs: Annotated[int | None, typer.Option(help="Worker processes. Default: all cores.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the page to this .html file.")
    ] = None,
    json_file: Annotated[
        Path | None, typer.Option("--json", help="Write the findings to this file, as JSON.")
    ] = None,
    sheet: reading.Sheet = None,
    skip: reading.Skip = None,
    sep: reading.Sep = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
) -> None:
    """Fit a model, and say which interval can be trusted."""
    import bayeslin as bl
    from bayeslin.api.findings import format_of, write_report
    from bayeslin.targets.written import parse_target

    source = Path(os.path.expanduser(data))  # noqa: PTH111 (pathlib's raises for an unknown user)
    outputs = [(path, kind) for path, kind in ((output, "html"), (json_file, "json")) if path]
    refuse_unsafe(source, [path for path, _ in outputs])
    if output and format_of(output) != "html":
        raise InputError(f"-o writes a web page, so name it .html. For {output}, use --json.")
    table: Any = source  # If it looks like a formula, `Model` says that the two were swapped.
    if data in bl.datasets.names() and not source.is_file():
        table = bl.datasets.load(data)
    elif source.exists() or "~" not in data[1:]:
        table = reading.read(source, sheet, skip, sep, decimal, encoding)
    model = bl.Model(
        formula,
        table,
        family=family,
        link=link,
        target=list(map(parse_target, target)) if target else None,
        prior=_parsed_prior(prior),
        scale=scale,
        shape=shape,
        weights=weights,
        cluster=cluster,
        sampling_weights=sampling_weights,
        strata=strata,
    )
    found = bl.report(
        model, method=method, replicates=replicates, level=level, seed=seed, n_jobs=jobs
    )
    typer.echo(found)
    for path, kind in outputs:
        write_report(found, path, kind)
        typer.echo(f"Wrote {printable(path)}", err=True)


def _parsed_prior(text: str | None) -> "PriorLike":
    from bayeslin.priors import Normal

    if text is None:
        return None
    word = text.strip().lower()
    if word in {"flat", "jeffreys", "matching"}:
        return word
    try:
        found = _NORMAL.fullmatch(word)
        mean, sd = map(float, found.groups() if found else ())
    except ValueError:
        raise InputError(
            "--prior must be flat, jeffreys, matching, or normal(MEAN, SD) such as 'normal(0, 5)'; "
            f"got {text!r}."
        ) from None
    return Normal(sd=sd, mean=mean)
