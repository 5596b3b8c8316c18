"""HTCondor's conditions for preempting a job, as formulas over the `slot`, its `running` job and a new `job`."""

from __future__ import annotations

from typing import Final

from classad.model import Expr
from matchmaker.lint.analysis import coerce_to_number, parse_formula, rename_ad, while_busy, while_idle
from matchmaker.lint.context import LintContext

ENDLESS_RETIREMENT: Final = 10 * 365 * 86400
"""A retirement time of this many seconds is taken to mean that the job is never preempted."""


def retirement_formula(context: LintContext, ad: str = "running") -> Expr:
    """Return a formula for the seconds of run time that the slot owes the job in `ad`."""
    formula = context.effective_formula_or("MAXJOBRETIREMENTTIME", 0)
    return coerce_to_number(while_busy(rename_ad(formula, "job", ad)))


def compare_ranks(context: LintContext, op: str) -> Expr:
    """Return a formula that compares the slot's RANK of the new job with that of the running one."""
    rank = while_busy(context.effective_formula_or("RANK", 0))
    return parse_formula(
        f"new * 1 {op} current", new=rank, current=coerce_to_number(rename_ad(rank, "job", "running"))
    )


def is_preemptable(context: LintContext) -> Expr:
    """Return a formula for what a witness of any preemption needs, be it by rank or by priority.

    START accepted the running job and accepts the new one, their owners differ, and retirement time is over.
    """
    start = context.effective_formula_or("START", True)
    return parse_formula(
        "accepted && accepts && slot.totaljobruntime >= owed && owed < endless && job.owner != running.owner",
        accepted=while_idle(rename_ad(start, "job", "running")),
        accepts=while_busy(start),
        owed=0 if context.number("NEGOTIATOR_CONSIDER_EARLY_PREEMPTION") else retirement_formula(context),
        endless=ENDLESS_RETIREMENT,
    )
