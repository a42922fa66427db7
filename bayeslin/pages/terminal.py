"""A report for the terminal and the notebook."""

import pandas as pd

from bayeslin.pages import answers, reading
from bayeslin.pages.diagnosis import diagnose
from bayeslin.pages.wording import level_of, listed
from bayeslin.results.display import Card, Code
from bayeslin.results.reports import Findings


def card(findings: Findings) -> Card:
    found, diagnosis = answers.answers(findings), diagnose(findings)
    rows = {
        each.target: {
            "estimate": each.estimate,
            f"{level_of(findings)} interval to use": each.span,
            "its coverage": "LOW " * each.low + str(each.coverage),
            "credible interval": each.credible,
            "which covers": str(each.credible_coverage) or "-",
        }
        for each in found
    }
    remarks = [
        f"{diagnosis.title}. {diagnosis.text} {diagnosis.step}",
        *[Code(diagnosis.line)] * bool(diagnosis.line),
        "",
    ]
    if ratios := [each for each in found if each.ratio]:
        figures = "; ".join(f"{each.target} {each.ratio} ({each.ratio_span})" for each in ratios)
        remarks.append(f"{findings.ratio_kinds[ratios[0].target].capitalize()}: {figures}.")
    if unmeasured := [each.target for each in found if each.coverage.text == "not measured"]:
        remarks.append(f"{listed(unmeasured, 8)}: {answers.UNMEASURED}")
    remarks += [*notes(findings), *findings.doubts, *findings.remarks, *reading.set_aside(findings)]
    if sentence := reading.methods(findings):
        remarks.append(f"For a methods section: {sentence}")
    how = "" if findings.check.health else " Fitted by the fast engine, without NUTS."
    remarks.append(" ".join([*reading.key(findings), f"Seed {findings.seed}.{how}"]))
    table = pd.DataFrame.from_dict(rows, orient="index")
    return Card(findings.title, table, remarks, lead=answers.headline(findings))


def notes(findings: Findings) -> list[str]:
    """The targets' notes, each said once."""
    concerned: dict[str, list[str]] = {}
    for name in findings.estimates:
        concerned.setdefault(answers.note(findings, name), []).append(name)
    return [f"{listed(names, 8)}: {note}" for note, names in concerned.items() if note]
