"""The rules, in a module for each family. Start at `registry`, which says how one is written.

Importing a family's module declares its rules.
"""

from typing import Final

from matchmaker.lint.rules import (
    absence,
    arguments,
    characters,
    choices,
    clocks,
    config_language,
    groups,
    ineffective_preemption,
    job_policy,
    knob_names,
    macros,
    named_lists,
    operands,
    precedence,
    samples,
    scopes,
    settings,
    slot_layout,
    spelling,
    startd,
    submit,
    submit_samples,
    submit_values,
    syntax,
    transforms,
    unexpected_preemption,
    units,
    values,
)
from matchmaker.lint.rules.registry import Rule, declared_rules, rules_in, rules_matching

__all__ = ["FAMILIES", "RULES", "Rule", "rules_matching"]

RULES: Final = {rule.code: rule for rule in declared_rules()}

FAMILIES: Final = (
    ("Preemption that happens when you thought it could not", rules_in(unexpected_preemption)),
    ("Preemption that never happens", rules_in(ineffective_preemption)),
    ("Names that are looked for in an ad that does not have them", rules_in(scopes)),
    ("Names that are misspelt", rules_in(spelling)),
    ("Policy that acts on every job, or on none", rules_in(job_policy)),
    ("The startd's knobs, which undo one another", rules_in(startd)),
    ("Expressions that group otherwise than they read", rules_in(precedence) + rules_in(operands)),
    ("Tests against values that the attribute does not take, or lacks", rules_in(absence) + rules_in(values)),
    ("Calls with the wrong arguments", rules_in(arguments)),
    ("Text that is no expression, or not the one that was meant", rules_in(syntax)),
    ("Quantities in the wrong unit, and times from the wrong clock", rules_in(units) + rules_in(clocks)),
    ("Macros", rules_in(macros)),
    ("Slips in the configuration language itself", rules_in(config_language)),
    ("Characters that an editor put in", rules_in(characters)),
    ("Knobs that nothing reads", rules_in(knob_names)),
    ("Values that a knob cannot take", [*rules_in(settings), *rules_in(choices)]),
    ("Slots that a startd cannot make", rules_in(slot_layout)),
    ("Lists that name other knobs", rules_in(named_lists)),
    ("Job transforms and routes", rules_in(transforms)),
    ("Submit files", rules_in(submit) + rules_in(submit_values) + rules_in(submit_samples)),
    ("Accounting groups, and what a policy costs the negotiator", rules_in(groups)),
    ("What real ads add", rules_in(samples)),
)
"""The sections of the rule reference: a heading, and the rules under it."""
