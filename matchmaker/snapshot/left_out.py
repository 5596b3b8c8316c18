"""What an answer leaves out: the knobs that it was given and does not model, and those that the snapshot lacks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Final

from classad import InputError
from classad.columnar import AdTable, compile
from classad.interpreter import attr_refs
from classad.model import Expr, Literal
from classad.syntax import unparse
from matchmaker.config import (
    KNOBS,
    SLOT_ATTRIBUTES,
    Component,
    Config,
    Knob,
    differing_knobs,
    ignored_knobs,
    is_modelled,
    knob_row,
    lists_defrag,
)
from matchmaker.machine import MEASURED_IN_A_JOB, MEASURED_IN_A_SLOT, startd_name
from matchmaker.snapshot.snapshot import Snapshot

_MAX_NAMES_IN_A_NOTE: Final = 12
_FOR_PARTITIONABLE_SLOTS: Final = ("MODIFY_REQUEST_EXPR_", "DEFRAG_")
_IS_BACKFILL: Final = compile("BackfillSlot =?= true")
_PRIORITIES: Final = "priorities.ads"


@dataclass
class Omissions:
    """The knobs that could change an answer and have no say in it. `notes` say so in sentences."""

    not_modelled: list[str] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def as_dict(self) -> dict[str, list[str]]:
        return {"assumptions": self.notes, "not_modelled": self.not_modelled, "lacking": self.lacking}

    def _add(self, listed: list[str], names: Iterable[str], sentence: str) -> None:
        """List the names that are new, and put them in the place of the {} in the sentence."""
        if new := [name for name in dict.fromkeys(names) if name not in listed]:
            listed += new
            self.notes.append(sentence.replace("{}", abridged(new)))

    def add_unmodelled(self, names: Iterable[str], sentence: str) -> None:
        self._add(self.not_modelled, names, sentence)

    def add_lacking(self, names: Iterable[str], sentence: str) -> None:
        self._add(self.lacking, names, sentence)


def abridged(names: Sequence[str], most: int = _MAX_NAMES_IN_A_NOTE) -> str:
    shown, rest = ", ".join(names[:most]), names[most:]
    return f"{shown} and {len(rest):,} more" if rest else shown


def omissions(snapshot: Snapshot, user: Component = "negotiator", before: Config | None = None) -> Omissions:
    """Return what a cycle, or a simulation, of this snapshot leaves out. `user` is `negotiator` or `simulator`.

    For a what-if, `before` is the config that the pool had. Every knob that differs from it counts then, since
    it was changed to see what it does.
    """
    found = omissions_of_change(before or snapshot.config, snapshot.config, user)
    own_configs = [*snapshot.schedd_configs.values(), *snapshot.startd_configs.values()]
    configs = list(dict.fromkeys([snapshot.config, *own_configs]))
    _add_given(found, configs, user, _slot_policies(snapshot) if user == "simulator" else ())
    slots = snapshot.slots
    if user == "simulator" and "BackfillSlot" in slots and _IS_BACKFILL.evaluate(slots).true.any():
        found.add_unmodelled(
            ["SLOT_TYPE_*_BACKFILL"],
            "Not modelled: {}. Backfill slots count as further cores, and no primary slot evicts their jobs.",
        )
    found.add_unmodelled(
        _overruled_by_the_ads(snapshot, before or snapshot.config, user),
        "The config sets {}, but no slot advertises that value, and the slots' ads count. Use --set to apply it.",
    )
    if _is_only_described(snapshot):
        return found  # nothing was captured, so nothing can be lacking
    if not _is_whole_config_of_the_pool(before or snapshot.config, slots):
        _add_lacking_knobs(found, snapshot, user)
    if not len(snapshot.priorities) and not len(snapshot.negotiator) and _has_rivals(snapshot, user):
        found.add_lacking(
            [_PRIORITIES], "The snapshot has no {}, so every submitter begins with no past usage."
        )
    return found


def omissions_of_change(before: Config, after: Config, user: Component) -> Omissions:
    """Return the knobs in which two configs differ, and which `user` does not act on."""
    found = Omissions()
    changed = [] if before is after else differing_knobs(before, after)
    rows = {name: knob_row(name, after) for name in changed if not is_modelled(name, after, user)}
    found.add_unmodelled(
        (name for name, knob in rows.items() if knob and knob.shapes_slots),
        "The slots are those of the snapshot, so the effect of changing {} is not known.",
    )
    found.add_unmodelled(
        (name for name in rows if is_modelled(name, after, "simulator")),
        "One cycle does not show the effect of changing {}: `simulate` and `compare` do.",
    )
    found.add_unmodelled(
        sorted(rows, key=lambda name: not ((knob := rows[name]) and knob.would_change)),
        "Not modelled, so the effect of the change is not known: {}.",
    )
    return found


def omissions_of_own_pool(config: Config) -> Omissions:
    """Return what our scheduler leaves out when it runs real jobs under a config."""
    found = Omissions()
    _add_given(found, [config], "scheduler", ())
    return found


def _add_given(
    found: Omissions, configs: list[Config], user: Component, slot_policies: Iterable[tuple[str, Expr]]
) -> None:
    found.add_unmodelled(
        (name for config in configs for name in ignored_knobs(config, user)),
        "Set but not modelled, so HTCondor may do otherwise: {}.",
    )
    if user == "negotiator":
        return
    found.add_unmodelled(
        _unread_defrag_knobs(configs[0]),
        "DAEMON_LIST has no DEFRAG, so no condor_defrag runs and nothing reads {}.",
    )
    # Our scheduler does measure the memory of real jobs.
    unmeasured = MEASURED_IN_A_SLOT | MEASURED_IN_A_JOB if user == "simulator" else MEASURED_IN_A_SLOT
    readers, read = [], set[str]()
    for name, tree in (*slot_policies, *(policy for config in configs for policy in _policies(config))):
        refs = attr_refs(tree)
        if names := {each for each in unmeasured if each.lower() in refs.own or each.lower() in refs.target}:
            readers.append(name)
            read |= names
    found.add_unmodelled(
        readers, f"Nothing here measures {abridged(sorted(read))}, so {{}} may act otherwise in HTCondor."
    )


def _unread_defrag_knobs(config: Config) -> list[str]:
    names = [
        name
        for name in config.explicit_names()
        if (knob := knob_row(name, config)) and knob.daemon == "DEFRAG"
    ]
    return names if config.is_known("DAEMON_LIST") and not lists_defrag(config) else []


def _overruled_by_the_ads(snapshot: Snapshot, before: Config, user: Component) -> Iterator[str]:
    """Yield the startd's knobs that the pool's own config sets, and that the slots show to be otherwise."""
    config, earlier = snapshot.config.for_subsystem("STARTD"), before.for_subsystem("STARTD")
    for knob in KNOBS:
        name, attribute = knob.name, knob.slot_attribute
        if not (
            attribute and attribute in snapshot.slots and user in knob.honoured_by and config.origin(name)
        ):
            continue
        # A what-if has applied what it changed, and a negotiator has its own use for SLOT_WEIGHT.
        if config.origin(name) == earlier.origin(name) and not knob.also_read_by:
            with suppress(InputError):
                tree, (_, rows) = config.expression(name), snapshot.slots.group_by([attribute])
                advertised = snapshot.slots.column(attribute).take(rows).trees()
                if tree and _normalised(tree) not in map(_normalised, filter(None, advertised)):
                    yield name


def _normalised(tree: Expr) -> object:
    """Return what is equal for two spellings of an expression, such as `0` and `0.0`."""
    return tree.value if type(tree) is Literal else unparse(tree).lower()


def _slot_policies(snapshot: Snapshot) -> Iterator[tuple[str, Expr]]:
    """Yield each distinct expression that the slots advertise for a knob."""
    for knob, attribute in SLOT_ATTRIBUTES.items():
        if attribute in snapshot.slots:
            yield from ((knob, tree) for _, tree in snapshot.slots.column(attribute).expressions())


def _policies(config: Config) -> Iterator[tuple[str, Expr]]:
    """Yield the expressions that a config sets for a startd, and for a schedd's periodic rules."""
    for name in config.explicit_names():
        knob = knob_row(name, config)
        if knob and knob.ads and "simulator" in knob.honoured_by and knob.daemon != "NEGOTIATOR":
            with suppress(InputError):  # that is for whoever needs the value to report
                if tree := config.expression(name):
                    yield name, tree


def _is_only_described(snapshot: Snapshot) -> bool:
    names = (
        snapshot.slots.column("Name").strings() if snapshot.added_startds and not len(snapshot.jobs) else []
    )
    return bool(names) and all(startd_name(name or "") in snapshot.added_startds for name in names)


def _is_whole_config_of_the_pool(config: Config, slots: AdTable) -> bool:
    """Return whether a config was dumped on the pool's only machine, as that of `matchmaker run` is."""
    host = config.explicit("FULL_HOSTNAME") if config.origin("DETECTED_CORES") else None
    return bool(host) and set(slots.column("Machine").strings()) == {host}


def _add_lacking_knobs(found: Omissions, snapshot: Snapshot, user: Component) -> None:
    """Add the knobs that sites often set, and of which the snapshot does not say whether this one does."""
    config, slots = snapshot.config, snapshot.slots
    given = {knob.name for name in config.explicit_names() if (knob := knob_row(name, config))}
    unset = [
        knob
        for knob in KNOBS
        if knob.often_set
        and user in knob.honoured_by
        and knob.name not in given
        and ("PartitionableSlot" in slots or not knob.name.startswith(_FOR_PARTITIONABLE_SLOTS))
    ]
    # A capture that has either of these parts asked the other daemons for all their knobs.
    if snapshot.added_startds.issuperset(snapshot.startd_configs) and not len(snapshot.submitters):
        # Any config is taken to be all of the negotiator's, and an older capture kept what one cycle reads.
        has_config = any(
            text.strip() for file, text in config.table.files.items() if not file.startswith("--")
        )
        is_known = has_config or len(snapshot.negotiator) > 0
        found.add_lacking(
            (
                _shown(knob)
                for knob in unset
                if knob.daemon != "STARTD" and not (is_known and "negotiator" in knob.honoured_by)
            ),
            "The snapshot does not say whether the pool sets {}. HTCondor's defaults stand in.",
        )
    unset = [knob for knob in unset if knob.daemon == "STARTD" and not _all_advertise(snapshot, knob)]
    if unset and (machines := _machines_without_config(snapshot)):
        found.add_lacking(
            map(_shown, unset),
            f"The snapshot does not say whether {machines} {{}}. HTCondor's defaults stand in.",
        )
    if user == "simulator" and (count := len(snapshot.unasked_startds)):
        found.notes.append(
            f"Machines that were not asked are taken to have the policy of their kind: {count:,}."
        )


def _shown(knob: Knob) -> str:
    return knob.name.partition("<")[0] + "*" if knob.is_family else knob.name


def _all_advertise(snapshot: Snapshot, knob: Knob) -> bool:
    return knob.slot_attribute is not None and bool(snapshot.slots.present(knob.slot_attribute).all())


def _machines_without_config(snapshot: Snapshot) -> str:
    """Return words such as `2 of the 9 machines set`, or none if every machine's own config is known."""
    if not snapshot.startd_configs:
        return "the machines set"
    machines = {startd_name(name) for name in snapshot.slots.column("Name").strings() if name}
    count = len(machines - snapshot.startd_configs.keys())
    return f"{count:,} of the {len(machines):,} machines {'sets' if count == 1 else 'set'}" if count else ""


def _has_rivals(snapshot: Snapshot, user: Component) -> bool:
    """Return whether priorities may decide anything."""
    _, submitters = snapshot.jobs.group_by(["Owner", "AccountingGroup"])
    return user == "simulator" or len(submitters) > 1 or "RemoteUser" in snapshot.slots
