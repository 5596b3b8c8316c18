"""The linter: it finds faults in an HTCondor pool's policy before it is deployed, and proves them.

Start reading at `engine`. It has `inputs` read the config into a `LintContext` (`context`), calls each rule in
`rules/` with that, and returns their findings (`findings`) as a report, which `formats` prints and `fixes` acts on.

A rule asks the context for knobs (`knob_value`), and reasons about their formulas with `analysis/`. What several
rules work out is in `facts/`; `transforms/` and `submit/` read job transforms and submit files.
`rules/registry.py` says how to add a rule.
"""

from matchmaker.lint.context import Samples
from matchmaker.lint.engine import Report, lint_config, lint_paths, lint_text
from matchmaker.lint.findings import Finding, Place, Witness
from matchmaker.lint.fixes import plan_fixes
from matchmaker.lint.formats import FORMATS, count_findings
from matchmaker.lint.options import Options
from matchmaker.lint.rule_docs import explain_rule, rule_reference
from matchmaker.lint.rules import rules_matching
from matchmaker.lint.summary import EvictionPath, summarise_evictions

__all__ = [
    "FORMATS",
    "EvictionPath",
    "Finding",
    "Options",
    "Place",
    "Report",
    "Samples",
    "Witness",
    "count_findings",
    "explain_rule",
    "lint_config",
    "lint_paths",
    "lint_text",
    "plan_fixes",
    "rule_reference",
    "rules_matching",
    "summarise_evictions",
]
