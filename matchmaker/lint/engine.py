"""The linter's entry points, which read a config, run the rules on it, and gather their findings in a report."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from classad._support import gc_infrequent, stack_headroom
from matchmaker.config import Config
from matchmaker.lint.context import LintContext, UndeterminedKnob
from matchmaker.lint.findings import Finding
from matchmaker.lint.inputs import (
    StrPath,
    build_contexts,
    empty_config,
    read_machines,
    reread_for_linting,
    with_macros_from_elsewhere,
)
from matchmaker.lint.options import DEFAULT_OPTIONS, Options
from matchmaker.lint.rules import RULES, Rule, rules_matching
from matchmaker.lint.submit import SubmitContext, is_submit_file, sort_paths, submit_contexts
from matchmaker.lint.suppressions import Suppressions

_UNREAD_PART: Final = RULES["CA041"]


@dataclass(frozen=True)
class Report:
    """The result of a run: the findings in the order of their places, and the text of each file that was read."""

    findings: list[Finding]
    sources: dict[str, str]

    @property
    def failed(self) -> bool:
        """Whether there is an error or a warning."""
        return any(finding.severity != "note" for finding in self.findings)


@gc_infrequent()
def lint_paths(paths: Sequence[StrPath], options: Options = DEFAULT_OPTIONS) -> Report:
    """Lint root files, folders or dumps: one config, in order, or several machines if several name daemons.

    Any submit files among them are taken to be submitted under that config.
    """
    found = sort_paths(paths, options)
    machines = read_machines(found.configs, options) if found.configs or not paths else []
    report = _lint(
        machines, options, submit_contexts(found.submit_files, machines, options, reads_files=True)
    )
    findings = _fixing_only_under(paths, report.findings)
    if _UNREAD_PART in _chosen_rules(options):
        findings += (replace(note, rule=_UNREAD_PART.code) for note in found.notes(report.sources))
    return replace(report, findings=findings)


@gc_infrequent()
def lint_text(text: str, file: str = "<config>", options: Options = DEFAULT_OPTIONS) -> Report:
    """Lint a config's or a submit file's text. No file and no environment variable is read, whatever it says."""
    if is_submit_file(text):
        return _lint([], options, submit_contexts({file: text}, [], options, reads_files=False))
    return _lint([with_macros_from_elsewhere(empty_config(options).with_text(text, file))], options)


@gc_infrequent()
def lint_config(config: Config, options: Options = DEFAULT_OPTIONS) -> Report:
    """Lint a config that has been read already. Its own version applies, and not `options.version`."""
    return _lint([with_macros_from_elsewhere(reread_for_linting(config, options))], options)


def _lint(machines: list[Config], options: Options, submit_files: Iterable[SubmitContext] = ()) -> Report:
    rules = _chosen_rules(options)
    findings: list[Finding] = []
    sources: dict[str, str] = {}
    for context in build_contexts(machines, options.samples):
        for config in context.configs.values():
            sources |= config.table.files
        found = [finding for rule in rules for finding in _run_rule(rule, context)]
        findings += _particular_to(context, found, findings) if context.earlier else found
    for submit_file in submit_files:
        sources |= submit_file.sources
        findings += (submit_file.graded(each) for rule in rules for each in _run_rule(rule, submit_file))
    suppressions = Suppressions(sources)
    kept = [finding for finding in _without_duplicates(findings) if not suppressions.cover(finding)]
    return Report(_in_reading_order(_without_consequences(kept), files=sources), sources)


def _chosen_rules(options: Options) -> list[Rule]:
    ignored = rules_matching(options.ignore)
    chosen = (rule for rule in rules_matching(options.select) or RULES.values() if rule not in ignored)
    return sorted(chosen, key=lambda rule: rule.runs_last)


def _run_rule(rule: Rule, context: LintContext) -> list[Finding]:
    """Return what a rule finds until it ends, or asks for a value that the input does not determine."""
    findings = []
    context.withheld = []
    with suppress(UndeterminedKnob), stack_headroom():
        for finding in rule.check(context):
            findings.append(replace(finding, rule=rule.code))
    if context.withheld:
        context.rules_not_applied[rule.code] = context.withheld
    return findings


def _particular_to(context: LintContext, found: list[Finding], earlier: list[Finding]) -> list[Finding]:
    """Keep what only another slot type or local name brings out, and say which it is."""
    assert context.earlier
    seen = {(finding.rule, finding.place[:3]) for finding in earlier}
    label = "".join(
        label for daemon, label in context.labels.items() if label != context.earlier.labels[daemon]
    )
    return [
        replace(finding, message=f"for {label}, {finding.message}") if label else finding
        for finding in found
        if (finding.rule, finding.place[:3]) not in seen
    ]


def _without_consequences(findings: list[Finding]) -> list[Finding]:
    """Leave out what is found in a file, or on a line, where another finding names the cause.

    The cause of an error is an error.
    """
    files = {each.place.file for each in findings if each.explains == "file"}
    findings = [each for each in findings if each.explains == "file" or each.place.file not in files]
    lines = {place[:2] for each in findings if each.explains for place in (each.place, *each.related)}
    errors = {each.place[:2] for each in findings if each.severity == "error"}
    return [
        replace(each, severity="error") if each.explains and each.place[:2] in errors else each
        for each in findings
        if each.explains or each.place[:2] not in lines
    ]


def _fixing_only_under(paths: Sequence[StrPath], findings: list[Finding]) -> list[Finding]:
    """Drop the edits of each file that a config includes or links to, and that lies under none of the paths."""
    named = [Path(path).resolve() for path in paths]
    files = {edit.place.file for finding in findings for edit in finding.edits}
    outside = {file for file in files if not any(map(Path(file).resolve().is_relative_to, named))}
    return [
        replace(finding, edits=()) if any(edit.place.file in outside for edit in finding.edits) else finding
        for finding in findings
    ]


def _without_duplicates(findings: Iterable[Finding]) -> list[Finding]:
    """Keep the first finding of each fault: several knobs may use one macro, and several machines one file."""
    first: dict[tuple[object, ...], Finding] = {}
    for finding in findings:
        text_at_fault = finding.place._replace(label="", via=())
        remedy = finding.help if finding.severity != "error" else ""  # an error's may quote the knob
        first.setdefault((finding.rule, text_at_fault, finding.severity, remedy), finding)
    return list(first.values())


def _in_reading_order(findings: Iterable[Finding], files: Iterable[str]) -> list[Finding]:
    file_order = {file: index for index, file in enumerate(files)}
    return sorted(
        findings,
        key=lambda each: (file_order.get(each.place.file, -1), each.place.line, each.place.column, each.rule),
    )
