"""What rules work out about a config, and share. Each module is one subject, and reports nothing itself.

To show that something can happen, a rule builds a witness (`witnesses`), and has the real negotiator confirm a
preemption (`negotiator_replay`).
"""

from matchmaker.lint.facts.dictionary import job_attribute_meant
from matchmaker.lint.facts.grouping import (
    is_calculation,
    is_earlier_value,
    is_whole_macro,
    not_from_torn_macros,
    show_grouping,
    span_of,
    torn_macros,
)
from matchmaker.lint.facts.listed_tags import MissingKnob, TagLists, tag_lists, tags_in
from matchmaker.lint.facts.machine_layout import MachineLayout
from matchmaker.lint.facts.negotiator_replay import config_with_only, replay
from matchmaker.lint.facts.plain_settings import number_in, refusal_of, settings, text_of
from matchmaker.lint.facts.preemption import (
    ENDLESS_RETIREMENT,
    compare_ranks,
    is_preemptable,
    retirement_formula,
)
from matchmaker.lint.facts.quantities import Operation, Quantities, ends_jobs
from matchmaker.lint.facts.vocabulary import FATAL_IF_UNDEFINED, Vocabulary
from matchmaker.lint.facts.witnesses import build_witness

__all__ = [
    "ENDLESS_RETIREMENT",
    "FATAL_IF_UNDEFINED",
    "MachineLayout",
    "MissingKnob",
    "Operation",
    "Quantities",
    "TagLists",
    "Vocabulary",
    "build_witness",
    "compare_ranks",
    "config_with_only",
    "ends_jobs",
    "is_calculation",
    "is_earlier_value",
    "is_preemptable",
    "is_whole_macro",
    "job_attribute_meant",
    "not_from_torn_macros",
    "number_in",
    "refusal_of",
    "replay",
    "retirement_formula",
    "settings",
    "show_grouping",
    "span_of",
    "tag_lists",
    "tags_in",
    "text_of",
    "torn_macros",
]
