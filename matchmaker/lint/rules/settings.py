"""Rules for a value that its knob cannot take."""

from __future__ import annotations

from collections.abc import Iterator

from classad.interpreter import evaluate
from classad.model import NUMBERS
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_usage import SWITCH_KNOBS
from matchmaker.lint.rules.registry import rule


@rule("CA047", bad="NEGOTIATOR_CONSIDER_PREEMPTION = no", good="NEGOTIATOR_CONSIDER_PREEMPTION = False")
def invalid_setting(context: LintContext) -> Iterator[Finding]:
    """A switch is neither True nor False."""
    for knob in map(context.knob, SWITCH_KNOBS):
        if not knob.is_authored or not knob.text.known or knob.is_empty:
            continue
        if not knob.tree or type(evaluate(knob.tree)) not in NUMBERS:
            message = f"{knob.name} must be True or False, not {knob.quote()}, so the negotiator exits"
            yield Finding(knob.place(), message, severity="error")
