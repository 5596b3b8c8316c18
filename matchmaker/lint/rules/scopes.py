"""Rules for attributes that are looked up in an ad that does not have them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from matchmaker.lint.analysis import (
    GROUPS_ONLY,
    IN_BOTH_ADS,
    NEGOTIATOR_ONLY,
    STANDARD_JOB_ATTRS,
    STANDARD_SLOT_ATTRS,
    ResolvedReference,
    is_custom,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import edits_replacing

_PREEMPTION_KNOBS: Final = ("PREEMPTION_REQUIREMENTS", "PREEMPTION_RANK")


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
    if not context.knows_all_slot_attrs:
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
        name in IN_BOTH_ADS or context.adds_attribute(name) or name in (context.samples.slots or ())
    )
    return not slot_may_have_it and (name in STANDARD_JOB_ATTRS or is_custom(reference.variable))


@rule(
    "CA014",
    bad="PREEMPTION_REQUIREMENTS = MY.RemoteUserPrio > 2 * MY.SubmitterUserPrio",
    good="PREEMPTION_REQUIREMENTS = MY.RemoteUserPrio > 2 * TARGET.SubmitterUserPrio",
)
def wrong_scope(context: LintContext) -> Iterator[Finding]:
    """MY or TARGET names the ad that does not have the attribute.

    For the startd and the negotiator, MY is the slot and TARGET the job; the Submitter attributes are in the
    job's ad and the Remote ones in the slot's. The SYSTEM_PERIODIC knobs see the job alone.
    """
    for knob, reference in context.each_reference():
        if reference.scope == "target" and not knob.target_ad:
            yield Finding(
                knob.place(reference.node),
                f"{knob.quote(reference.node)} is always undefined: {knob.name} sees the job alone, and has no TARGET",
                f"for the job's own attribute, write `{context.spellings[reference.name]}`",
                severity="error",
            )
        elif right_ad := _other_ad_that_has(context, knob, reference):
            yield _looks_in_wrong_ad(context, knob, reference, right_ad)


def _other_ad_that_has(context: LintContext, knob: KnobValue, reference: ResolvedReference) -> str | None:
    """Return `slot` or `job` if that ad has the attribute, and the one that the reference looks in does not."""
    name = reference.name
    if name in IN_BOTH_ADS or name in context.possibly_added_attrs:
        return None
    negotiator_inserts_it = NEGOTIATOR_ONLY.fullmatch(name)
    if negotiator_inserts_it and knob.daemon != "NEGOTIATOR":
        return None  # see `negotiator_only_attribute`
    if reference.ad == "job" and name in STANDARD_SLOT_ATTRS and (reference.scope or not knob.target_ad):
        return "slot"
    if reference.ad != "slot" or name not in STANDARD_JOB_ATTRS or context.adds_attribute(name):
        return None
    if negotiator_inserts_it:
        return "job"
    # In a preemption knob the running job was probably meant: see `running_job_not_in_slot`.
    return "job" if knob.name not in _PREEMPTION_KNOBS and context.knows_all_slot_attrs else None


def _looks_in_wrong_ad(
    context: LintContext, knob: KnobValue, reference: ResolvedReference, right_ad: str
) -> Finding:
    node, spelling = reference.node, context.spellings[reference.name]
    corrected = f"{'MY' if right_ad == 'slot' else 'TARGET'}.{spelling}"
    if knob.target_ad:
        advice = f"write `{corrected}`"
    else:
        advice = f"record it with SYSTEM_JOB_MACHINE_ATTRS, and read `MachineAttr{spelling}0`"
    is_certain = NEGOTIATOR_ONLY.fullmatch(reference.name)  # nothing else puts such an attribute in an ad
    return Finding(
        knob.place(node),
        f"{knob.quote(node)} is undefined: HTCondor puts {spelling} in the {right_ad}'s ad, and this "
        f"looks in the {reference.ad}'s",
        advice,
        severity="error" if is_certain else "warning",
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
            yield Finding(
                knob.place(reference.node),
                f"{context.spellings[name]} is undefined for every job, as GROUP_NAMES is empty",
                "define the groups, or drop the test",
            )
