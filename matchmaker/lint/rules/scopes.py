"""Names that are looked for in an ad that does not have them."""

from __future__ import annotations

from collections.abc import Iterator

from matchmaker.lint.analysis.attributes import GROUPS_ONLY, IN_BOTH, JOB, NEGOTIATOR_ONLY, SLOT, is_custom
from matchmaker.lint.context import Pool
from matchmaker.lint.findings import Finding, edit
from matchmaker.lint.rules.registry import rule

_PREEMPTION = ("PREEMPTION_REQUIREMENTS", "PREEMPTION_RANK")


@rule(
    "CA013",
    bad="PREEMPTION_REQUIREMENTS = MY.IsBackfillJob =?= True",
    good="STARTD_JOB_ATTRS = IsBackfillJob\nPREEMPTION_REQUIREMENTS = MY.IsBackfillJob =?= True",
)
def running_job_not_in_slot(pool: Pool) -> Iterator[Finding]:
    """The policy asks the slot for an attribute of its running job.

    In PREEMPTION_REQUIREMENTS and PREEMPTION_RANK, MY is the slot and TARGET the job that waits. The running
    job's attributes are there only if STARTD_JOB_ATTRS lists them.
    """
    if not pool.knows_slots:
        return
    known = pool.copied | pool.supplied | IN_BOTH | set(pool.published)
    for knob, node, scope, name, variable in pool.each_reference():
        if (
            knob.name in _PREEMPTION
            and scope == "my"
            and name not in known
            and not name.startswith("submitter")
            and (name in JOB or is_custom(variable))
            and name not in (pool.samples.slots or ())
        ):
            yield Finding(
                knob.place(node),
                f"{knob.quote(node)} is always undefined: MY is the slot, which has no such attribute of its job",
                f"on the execute nodes, add `STARTD_JOB_ATTRS = $(STARTD_JOB_ATTRS) {pool.spelling[name]}`",
            )


@rule(
    "CA014",
    bad="PREEMPTION_REQUIREMENTS = MY.RemoteUserPrio > 2 * MY.SubmitterUserPrio",
    good="PREEMPTION_REQUIREMENTS = MY.RemoteUserPrio > 2 * TARGET.SubmitterUserPrio",
)
def wrong_scope(pool: Pool) -> Iterator[Finding]:
    """MY or TARGET names the ad that does not have the attribute.

    For the startd and the negotiator, MY is the slot and TARGET the job; the Submitter attributes are in the
    job's ad and the Remote ones in the slot's. The SYSTEM_PERIODIC knobs see the job alone.
    """
    for knob, node, scope, name, variable in pool.each_reference():
        spelled, ad = pool.spelling[name], variable.partition(".")[0]
        if scope == "target" and not knob.role.target:
            message = (
                f"{knob.quote(node)} is always undefined: {knob.name} sees the job alone, and has no TARGET"
            )
            yield Finding(
                knob.place(node), message, f"for the job's own attribute, write `{spelled}`", "error"
            )
            continue
        if name in IN_BOTH or name in pool.supplied or not node.span:
            continue
        injected = bool(NEGOTIATOR_ONLY.fullmatch(name))
        if injected and knob.role.daemon != "NEGOTIATOR":
            continue
        if ad == "job" and name in SLOT and (scope or not knob.role.target):
            home, other = "slot", "MY"
        elif ad == "slot" and name in JOB and name not in pool.copied and name not in pool.published:
            if not injected and (knob.name in _PREEMPTION or not pool.knows_slots):
                continue
            home, other = "job", "TARGET"
        else:
            continue
        if not knob.role.target:
            cure = f"record it with SYSTEM_JOB_MACHINE_ATTRS, and read `MachineAttr{spelled}0`"
        else:
            cure = f"write `{other}.{spelled}`"
        yield Finding(
            knob.place(node),
            f"{knob.quote(node)} is undefined: HTCondor puts {spelled} in the {home}'s ad, and this "
            f"looks in the {ad}'s",
            cure,
            "error" if injected else "warning",
            edits=edit(knob.text, *node.span, f"{other}.{spelled}") if injected else (),
        )


@rule(
    "CA015",
    bad="PREEMPT = RemoteUserPrio > 50000",
    good="GROUP_NAMES = a\nPREEMPTION_REQUIREMENTS = RemoteGroupResourcesInUse > RemoteGroupQuota",
)
def negotiator_only_attribute(pool: Pool) -> Iterator[Finding]:
    """An attribute that only the negotiator has is used elsewhere, or one of groups with no groups.

    The negotiator writes priorities, usage and quotas into its own copies of the ads, and the group
    attributes only for members of a group.
    """
    no_groups = pool.is_whole("NEGOTIATOR") and not pool.words("GROUP_NAMES", "NEGOTIATOR")
    for knob, node, _, name, _ in pool.each_reference():
        if (
            knob.role.daemon != "NEGOTIATOR"
            and NEGOTIATOR_ONLY.fullmatch(name)
            and name not in pool.published
        ):
            # The negotiator evaluates these too, on its own copies.
            shared = knob.name.endswith(("START", "RANK")) or knob.role.kind == "any"
            yield Finding(
                knob.place(node),
                f"only the negotiator knows {pool.spelling[name]}: for the {knob.role.daemon.lower()} it is undefined",
                "test priorities and usage in PREEMPTION_REQUIREMENTS",
                "warning" if shared else "error",
            )
        elif knob.name in _PREEMPTION and no_groups and GROUPS_ONLY.fullmatch(name):
            yield Finding(
                knob.place(node),
                f"{pool.spelling[name]} is undefined for every job, as GROUP_NAMES is empty",
                "define the groups, or drop the test",
            )
