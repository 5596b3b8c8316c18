"""The table that ranks the variants: by the goal if there is one, and else by badput."""

from __future__ import annotations

import math

from classad.syntax import unparse
from matchmaker.simulator.report.changes import most_delayed_user
from matchmaker.simulator.report.labels import figure_in, format_amount, variant_title
from matchmaker.simulator.report.tables import ReportTable
from matchmaker.simulator.study import POOL, Comparison, Decision


def trade_off_table(comparison: Comparison) -> ReportTable:
    decision = comparison.decision
    return _by_goal(comparison, decision) if decision else _badput_against_waiting(comparison)


def _by_goal(comparison: Comparison, decision: Decision) -> ReportTable:
    goal, scores = decision.goal, decision.scores
    columns = {"minimized>": [format_amount(figure_in(goal.objective), score.objective) for score in scores]}
    key = f"Minimized is {goal.minimize}."
    if goal.limit:
        columns["bounded>"] = [format_amount(figure_in(goal.limit.figure), score.limited) for score in scores]
        key += f" Bounded is {unparse(goal.limit.figure)}."
    columns[""] = [_standing(decision, variant) for variant in range(len(scores))]
    amounts = [score.objective.mean if score.objective else math.inf for score in scores]
    rows = [
        [variant_title(comparison, variant), *(column[variant] for column in columns.values())]
        for variant in sorted(range(len(scores)), key=amounts.__getitem__)
    ]
    return ReportTable(
        "The configs, from the least of what is minimized to the most", ["config", *columns], rows, key
    )


def _standing(decision: Decision, variant: int) -> str:
    if variant == decision.best:
        return "best"
    if not decision.scores[variant].bound:
        return "out of bound"
    return "drops jobs" if decision.drops_jobs(variant) else ""


def _badput_against_waiting(comparison: Comparison) -> ReportTable:
    variants = range(len(comparison.variants))
    columns = {"badput, core-hours>": ("badput_core_hours", POOL), "mean wait>": ("wait_mean_seconds", POOL)}
    key = "A config has a * if it drops no jobs, and no other beats it on both badput and mean wait."
    if user := most_delayed_user(comparison, variants[1:]):
        columns["most delayed user>"] = "wait_mean_seconds", user
        key += f" The last column is the mean wait of {user.name}, which grows most against A."
    badput, unbeaten = comparison.cells("badput_core_hours"), comparison.unbeaten()
    rows = [
        [
            variant_title(comparison, variant),
            *(
                format_amount(figure, comparison.cells(figure, scope)[variant].value)
                for figure, scope in columns.values()
            ),
            "*" if unbeaten[variant] else "",
        ]
        for variant in sorted(variants, key=lambda variant: badput[variant].mean)
    ]
    return ReportTable(
        "Badput against waiting, from the least badput to the most", ["config", *columns, ""], rows, key
    )
