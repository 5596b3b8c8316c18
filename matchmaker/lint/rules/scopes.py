"""Rules for attributes that are looked up in an ad that does not have them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from matchmaker.config import find_knob, split_prefix
from matchmaker.lint.analysis import (
    GROUPS_ONLY,
    IN_BOTH_ADS,
    NAMES_BY_AD,
    NEGOTIATOR_ONLY,
    ResolvedReference,
    is_custom,
    is_htcondors,
    only_ad_with,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import FATAL_IF_UNDEFINED, Vocabulary
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import edits_replacing

_PREEMPTION_KNOBS: Final = ("PREEMPTION_REQUIREMENTS", "PREEMPTION_RANK")
_SAME_GROUP: Final = re.compile(r"(?i)group\s*(=\?=|is)\s*[\w.]+group\b")
_WISHES: Final = ("request", "want", "desired", "require", "need")
"""How the names of users' own job attributes tend to start."""
_JOBS_OWN: Final = {
    "enteredcurrentstate": "EnteredCurrentStatus",
    "enteredcurrentactivity": "EnteredCurrentStatus",
    "jobstart": "JobCurrentStartDate",
    "jobstarts": "NumJobStarts",
    "memory": "RequestMemory",
    "cpus": "RequestCpus",
    "disk": "RequestDisk",
    "gpus": "RequestGPUs",
}
"""For some of the slot's attributes, the job's that is more likely meant where there is no slot."""


@rule(
    "CA013",
    bad="PREEMPTION_REQUIREMENTS = MY.IsBackfillJob =?= True",
    good="STARTD_JOB_ATTRS = IsBackfillJob\nPREEMPTION_REQUIREMENTS = MY.IsBackfillJob =?= True",
)
def running_job_not_in_slot(context: LintContext) -> Iterator[Finding]:
    """The policy asks the slot for an attribute of its running job.

    In PREEMPTION_REQUIREMENTS and PREEMPTION_RANK, MY is the slot and TARGET the job that waits. The running
    job's attributes are there only if STARTD_JOB_ATTRS lists them.
    """
    if not context.has_complete_config("STARTD"):
        return
    for knob, reference in context.each_reference():
        if knob.name in _PREEMPTION_KNOBS and reference.scope == "my" and _only_jobs_have(context, reference):
            spelling = context.spellings[reference.name]
            yield Finding(
                knob.place(reference.node),
                f"{knob.quote(reference.node)} is always undefined: MY is the slot, which has no such attribute "
                "of its job",
                f"on the execute nodes, add `STARTD_JOB_ATTRS = $(STARTD_JOB_ATTRS) {spelling}`",
            )


def _only_jobs_have(context: LintContext, reference: ResolvedReference) -> bool:
    name = reference.name
    if name.startswith("submitter"):  # these describe the waiting job, and `wrong_scope` reports them
        return False
    slot_may_have_it = (
        name in IN_BOTH_ADS
        or name in context.startd_attrs
        or name in context.startd_job_attrs
        or name in (context.samples.slots or ())
    )
    if slot_may_have_it or context.shared(Vocabulary).near_miss(reference):
        return False
    return only_ad_with(name) == "job" or (context.knows_all_slot_attrs and is_custom(reference.variable))


@rule(
    "CA014",
    bad="PREEMPTION_REQUIREMENTS = MY.RemoteUserPrio > 2 * MY.SubmitterUserPrio",
    good="PREEMPTION_REQUIREMENTS = MY.RemoteUserPrio > 2 * TARGET.SubmitterUserPrio",
)
def wrong_scope(context: LintContext) -> Iterator[Finding]:
    """MY or TARGET names the ad that does not have the attribute.

    For the startd and the negotiator, MY is the slot and TARGET the job; the Submitter attributes are in the
    job's ad and the Remote ones in the slot's. In a job's requirements and rank it is the other way round. The
    SYSTEM_PERIODIC knobs see the job alone, and a submit requirement's MY is the schedd. A constraint on slots
    has no TARGET, and DEFRAG_RANK no MY.
    """
    for knob, reference in context.each_reference():
        if finding := scope_fault(context, knob, reference):
            yield finding


def scope_fault(context: LintContext, knob: KnobValue, reference: ResolvedReference) -> Finding | None:
    """Return the finding of `wrong_scope` for one reference, if it has one."""
    node, spelling = reference.node, context.spellings[reference.name]
    if reference.scope == "target" and not knob.target_ad:
        return Finding(
            knob.place(node),
            f"{knob.quote(node)} is always undefined: {knob.name} sees the job alone, and has no TARGET",
            f"for the job's own attribute, write `{spelling}`",
            severity="error",
        )
    if reason := _why_scope_is_empty(context, knob, reference):
        return Finding(knob.place(node), f"{knob.quote(node)} is undefined: {reason}", f"write `{spelling}`")
    right_ad = _other_ad_that_has(context, knob, reference)
    return _looks_in_wrong_ad(context, knob, reference, right_ad) if right_ad else None


def _why_scope_is_empty(context: LintContext, knob: KnobValue, reference: ResolvedReference) -> str | None:
    """Say why a scope hides an attribute of the one slot or daemon that a knob is about, if it does."""
    name = reference.name
    if not reference.scope:
        return None
    if reference.ad == "job":
        is_the_schedds = (
            knob.my_ad == "other" and name in NAMES_BY_AD["daemon"] and is_custom(reference.variable)
        )
        is_added = name in context.shared(Vocabulary).of_jobs
        return f"in {knob.name} the schedd is MY" if is_the_schedds and not is_added else None
    if reference.ad != "other" or only_ad_with(name) == "job":
        return None
    if reference.scope == "my":
        return f"in {knob.name} the slot is TARGET, and MY is empty" if knob.my_ad == "slot" else None
    row = find_knob(split_prefix(knob.name)[1])
    sees_one_ad = row and row.ads and row.ads.my and not row.ads.target
    is_its_own = is_htcondors(name) or name in context.startd_attrs
    return f"in {knob.name} the ad that has it is MY" if sees_one_ad and is_its_own else None


def _other_ad_that_has(context: LintContext, knob: KnobValue, reference: ResolvedReference) -> str | None:
    """Return `slot` or `job` if that ad has the attribute, and the one that the reference looks in does not."""
    name, vocabulary = reference.name, context.shared(Vocabulary)
    negotiator_inserts_it = NEGOTIATOR_ONLY.fullmatch(name)
    if (
        knob.daemon == "NEGOTIATOR"
        and reference.ad == "job"
        and name in IN_BOTH_ADS
        and name.startswith("remote")
    ):
        return "slot"  # a job has these only once it is matched
    if name in IN_BOTH_ADS or (negotiator_inserts_it and knob.daemon != "NEGOTIATOR"):
        return None  # for the latter, see `negotiator_only_attribute`
    looks_in_one_ad = (
        bool(reference.scope) or not knob.target_ad or (knob.my_ad, knob.target_ad) == ("slot", "other")
    )
    samples = context.samples.slots if reference.ad == "slot" else context.samples.jobs
    if not looks_in_one_ad or name in (samples or ()):
        return None
    if reference.ad == "job":
        is_the_slots = only_ad_with(name) == "slot" or _is_only_published(context, knob, reference)
        return "slot" if is_the_slots and name not in vocabulary.of_jobs else None
    if reference.ad == "other":  # a submit requirement's MY is the schedd
        is_submit_requirement = knob.target_ad == "job" and knob.daemon == "SCHEDD"
        return "job" if is_submit_requirement and _is_jobs_and_not_schedds(context, name) else None
    if name in vocabulary.of_slots or name in context.startd_job_attrs:
        return None
    if knob.name in _PREEMPTION_KNOBS and not name.startswith("submitter"):
        return None  # the running job was probably meant: see `running_job_not_in_slot`
    return (
        "job" if only_ad_with(name) == "job" or _is_custom_job_attribute(context, knob, reference) else None
    )


def _is_jobs_and_not_schedds(context: LintContext, name: str) -> bool:
    if name in NAMES_BY_AD["daemon"] or context.config_of("SCHEDD").table.find(name):  # as for SCHEDD_ATTRS
        return False
    return (
        only_ad_with(name) == "job"
        or name.startswith(_WISHES)
        or name in context.shared(Vocabulary).read_from_jobs
    )


def _is_only_published(context: LintContext, knob: KnobValue, reference: ResolvedReference) -> bool:
    """Return whether STARTD_ATTRS has a name, and nothing suggests that jobs have one like it, to match the slot's."""
    macro = context.startd_attrs.get(reference.name)
    if not macro or macro.is_empty or not reference.scope or not is_custom(reference.variable):
        return False
    is_compared_with_slots = any(
        each.name == reference.name and each.ad == "slot" for each in knob.references()
    )
    is_label = macro.source.lstrip().startswith('"') and macro.source.strip() in knob.source
    return not (is_compared_with_slots or is_label or reference.name.startswith(_WISHES))


def _is_custom_job_attribute(context: LintContext, knob: KnobValue, reference: ResolvedReference) -> bool:
    """Return whether a name that the slot is not known to have is a job's, by the config or by its sound."""
    name = reference.name
    if not is_custom(reference.variable) or context.shared(Vocabulary).near_miss(reference):
        return False
    if any(each.name == name and each.ad == "job" and each.scope for each in knob.references()):
        return False  # the two ads' are compared
    if name in context.shared(Vocabulary).of_jobs and knob.my_ad == "slot":
        return context.knows_all_slot_attrs or name.startswith(_WISHES)
    is_macro = context.shared(Vocabulary).is_macro(name)
    return (
        name.startswith(_WISHES)
        and not is_macro
        and (context.knows_all_slot_attrs or name.startswith("request"))
    )


def _looks_in_wrong_ad(
    context: LintContext, knob: KnobValue, reference: ResolvedReference, right_ad: str
) -> Finding:
    node, name = reference.node, reference.name
    spelling = context.spellings[name]
    corrected = f"{'MY' if right_ad == knob.my_ad else 'TARGET'}.{spelling}"
    if right_ad in (knob.my_ad, knob.target_ad):
        advice = f"write `{corrected}`"
    elif right_ad == "job":
        advice = (
            f"{knob.name} sees no job; STARTD_JOB_ATTRS copies a running job's attributes into its slot's ad"
        )
    elif name in _JOBS_OWN:
        advice = f"the job's own is {_JOBS_OWN[name]}"
    else:
        advice = f"record it with SYSTEM_JOB_MACHINE_ATTRS, and read `MachineAttr{spelling}0`"
    is_certain = NEGOTIATOR_ONLY.fullmatch(name)  # nothing else puts such an attribute in an ad
    searched = "schedd" if reference.ad == "other" else reference.ad
    return Finding(
        knob.place(node),
        f"{knob.quote(node)} is undefined: {spelling} is in the {right_ad}'s ad, and this looks in the {searched}'s",
        advice,
        severity="error" if is_certain else "warning",
        explains="line" if knob.name in FATAL_IF_UNDEFINED else "",
        edits=edits_replacing(knob.text, *node.span, corrected) if is_certain and node.span else (),
    )


@rule(
    "CA015",
    bad="PREEMPT = RemoteUserPrio > 50000",
    good="GROUP_NAMES = a\nPREEMPTION_REQUIREMENTS = RemoteGroupResourcesInUse > RemoteGroupQuota",
)
def negotiator_only_attribute(context: LintContext) -> Iterator[Finding]:
    """An attribute that only the negotiator has is used elsewhere, or one of groups with no groups.

    The negotiator writes priorities, usage and quotas into its own copies of the ads, and the group
    attributes only for members of a group.
    """
    no_groups = context.has_complete_config("NEGOTIATOR") and not context.string_list(
        "GROUP_NAMES", "NEGOTIATOR"
    )
    of_groups: dict[KnobValue, list[ResolvedReference]] = {}
    for knob, reference in context.each_reference():
        name = reference.name
        if (
            knob.daemon != "NEGOTIATOR"
            and NEGOTIATOR_ONLY.fullmatch(name)
            and name not in context.startd_attrs
        ):
            negotiator_reads_it_too = knob.name.endswith(("START", "RANK")) or knob.is_published_macro
            yield Finding(
                knob.place(reference.node),
                f"only the negotiator knows {context.spellings[name]}: for the {knob.daemon.lower()} it is undefined",
                "test priorities and usage in PREEMPTION_REQUIREMENTS",
                severity="warning" if negotiator_reads_it_too else "error",
            )
        elif knob.name in _PREEMPTION_KNOBS and no_groups and GROUPS_ONLY.fullmatch(name):
            of_groups.setdefault(knob, []).append(reference)
    for knob, references in of_groups.items():
        names = list(dict.fromkeys(context.spellings[each.name] for each in references))
        # The manual's `SubmitterGroup =?= RemoteGroup` is then true, and does no harm.
        is_harmless = len(references) == 2 and _SAME_GROUP.search(knob.source)
        yield Finding(
            knob.place(references[0].node),
            f"GROUP_NAMES is empty, so no job has {' or '.join(names)}",
            "define the groups, or drop the test",
            severity="note" if is_harmless else "warning",
        )
