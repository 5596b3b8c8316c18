"""Slips in the configuration language itself."""

from __future__ import annotations

import re
from collections.abc import Iterator

from matchmaker.config import DIALECTS, Definition, Table, defaults
from matchmaker.lint import knobs
from matchmaker.lint.analysis.attributes import is_custom
from matchmaker.lint.context import Pool
from matchmaker.lint.findings import Finding, Place, edit, locate, place_of, place_of_use
from matchmaker.lint.rules.registry import nearest, rule
from matchmaker.lint.rules.syntax import is_broken, stray_dollar

_OBSOLETE = {
    "STARTD_EXPRS": ("is obsolete, and partly ignored", "use STARTD_ATTRS"),
    "STARTD_JOB_EXPRS": ("is obsolete", "use STARTD_JOB_ATTRS"),
    "UNUSED_CLAIM_TIMEOUT": (
        "is read only by the parallel universe's scheduler",
        "to limit claims, use CLAIM_WORKLIFE",
    ),
    "START_VANILLA": ("does not exist: START has no such variant", "test JobUniverse in START"),
    "RANK_VANILLA": ("does not exist: RANK has no such variant", "test JobUniverse in RANK"),
}
_BACKUP = re.compile(r".*\.d/[^/]+\.(bak|old|orig|save|swp|backup|disabled)", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"([\w.]+)\s*=(?![=?!])")


def _is_htcondors(name: str) -> bool:
    listed = any(name.lower() in defaults(version) for version in DIALECTS)
    return listed or name.upper() in knobs.POLICY or bool(knobs.UNLISTED.fullmatch(name.upper()))


def _reaches(pool: Pool, definition: Definition, daemon: str) -> bool:
    """Whether a machine that runs the daemon reads the file with this definition."""
    files = pool.configs[daemon].table.files
    return daemon in pool.daemons and definition.line is not None and definition.line.file in files


def _tables(pool: Pool) -> list[Table]:
    """One for each machine."""
    return list({tuple(config.table.files): config.table for config in pool.configs.values()}.values())


@rule("CA033", bad="PREEMPT = TotalJobRunTime > 2 * $(DAY)", good="PREEMPT = TotalJobRunTime > 48 * $(HOUR)")
def undefined_macro(pool: Pool) -> Iterator[Finding]:
    """A macro in the policy is not defined, and expands to nothing.

    MINUTE, HOUR and StateTimer are built in; DAY and ActivationTimer are not. Declare a macro that arrives at
    run time with `--external NAME` or the comment `# matchmaker: external NAME`.
    """
    of_groups = [name for name in pool.names("NEGOTIATOR") if knobs.OF_A_GROUP.fullmatch(name)]
    for knob in (*pool.expressions, *map(pool.knob, (*knobs.SWITCHES, *knobs.SETTINGS, *of_groups))):
        table, broken = knob.config.table, knob in pool.expressions and knob.missing and is_broken(knob)
        for use in knob.missing:
            meant_empty = use.name.lower() in table.mentioned or _is_htcondors(use.name)
            if (place := place_of_use(use) or (knob.place() if broken else None)) and (
                broken or not meant_empty
            ):
                meant = nearest(use.name, [*(d.name for d in table.definitions.values()), "HOUR", "MINUTE"])
                yield Finding(
                    place._replace(label=""),
                    f"{use.name} is not defined, so it expands to nothing"
                    + (f" and {knob.name} does not parse" if broken else ""),
                    f"write `$({meant})`"
                    if meant
                    else f"define it, or declare it with `# matchmaker: external {use.name}`",
                    "error" if broken else "warning",
                )


@rule(
    "CA034",
    bad="MaxSecs = 7200\nPREEMPT = TotalJobRunTime > MaxSecs",
    good="MaxSecs = 7200\nPREEMPT = TotalJobRunTime > $(MaxSecs)",
)
def macro_or_attribute(pool: Pool) -> Iterator[Finding]:
    """A macro is used as an attribute, or a `$` is left over after expansion.

    A macro is in the slot's ad only if STARTD_ATTRS lists it. `$NAME` is no macro, and neither is `$( )`
    around an expression, nor one whose default holds an operator or a quote.
    """
    for knob in pool.expressions:
        if is_broken(knob) and (found := stray_dollar(knob)):
            defined = found[1] and found[0][-1] != "(" and knob.config.table.find(found[1])
            yield Finding(
                locate(knob.text, *found.span()) or knob.place(),
                f"`{found[0]}` is no macro and stays as it is, so {knob.name} does not parse",
                f"write `$({found[1]})`"
                if defined
                else "`$(...)` holds a name, and its default only words and numbers: put anything else in a macro",
                "error",
                edits=edit(knob.text, *found.span(), f"$({found[1]})") if defined else (),
            )
    for knob, node, scope, name, variable in pool.each_reference():
        definition = knob.config.table.find(name)
        if (
            not definition
            or not (definition.own or name in ("hour", "minute"))
            or name.upper() in knobs.POLICY
        ):
            continue
        sure = pool.knows_slots if knob.role.my == "slot" else pool.is_whole(knob.role.daemon)
        unpublished = name not in pool.published and name not in pool.supplied and name not in pool.copied
        if sure and unpublished and scope != "target" and is_custom(variable) and knob.role.my != "other":
            yield Finding(
                knob.place(node),
                f"{definition.name} is a macro and not an attribute, so here it is undefined, or whatever a job says",
                f"write `$({definition.name})`" + ", or list it in STARTD_ATTRS" * (knob.role.my == "slot"),
                related=(place_of(definition, "the macro"),) if definition.own else (),
            )


@rule(
    "CA035",
    bad="PREEMPT_REQUIREMENTS = True",
    good="PREEMPT_REQUIREMENTS = False\nPREEMPT = $(PREEMPT_REQUIREMENTS)",
)
def unread_knob(pool: Pool) -> Iterator[Finding]:
    """A knob is misspelt, obsolete, or set where its daemon does not run.

    Any name is a legal macro, so HTCondor says nothing. The last case is a note, as shared files are normal.
    """
    for table in _tables(pool):
        values = (each.written.string for last in table.definitions.values() for each in last.history())
        used = set(re.findall(r"\w+", " ".join(values).lower())) | table.mentioned
        for key, definition in table.definitions.items():
            name = (
                key.rpartition(".")[2].upper()
                if key.startswith(("startd.", "schedd.", "negotiator."))
                else key.upper()
            )
            if not definition.own:
                continue
            if name in _OBSOLETE and not (name == "UNUSED_CLAIM_TIMEOUT" and "dedicatedscheduler" in used):
                if name.endswith("EXPRS") or (key not in used and table.whole):
                    yield Finding(place_of(definition), f"{name} {_OBSOLETE[name][0]}", _OBSOLETE[name][1])
            elif not table.whole or key in used:
                continue
            elif name in knobs.POLICY and not _reaches(pool, definition, knobs.POLICY[name].daemon):
                message = f"{name} does nothing here: DAEMON_LIST has no {knobs.POLICY[name].daemon}"
                yield Finding(
                    place_of(definition), message, "lint it together with that daemon's config", "note"
                )
            elif not _is_htcondors(name) and (meant := nearest(name, knobs.POLICY, 0.88)):
                yield Finding(place_of(definition), f"nothing reads {definition.name}", f"write {meant}")


@rule(
    "CA036",
    bad="START = TARGET.RequestCpus < 8\nuse POLICY : Always_Run_Jobs",
    good="use POLICY : Always_Run_Jobs\nSTART = TARGET.RequestCpus < 8",
)
def silently_replaced(pool: Pool) -> Iterator[Finding]:
    """A later line wins, a backup file is read, or a line is not read as it looks.

    The files of config.d load in the order of their names, `.bak` copies too. A backslash at the end of a line
    swallows the next, and a comment inside a continued line must end in a backslash itself.
    """
    for table in _tables(pool):
        for origin, cause in table.oddities:
            yield Finding(Place(*origin), cause)
        for file in filter(_BACKUP.fullmatch, list(table.files)):
            if len(table.files) > 1:
                message = "this looks like a backup, but HTCondor reads it, after the file that it copies"
                yield Finding(
                    Place(file, 1, 1), message, "move it away, or add it to LOCAL_CONFIG_DIR_EXCLUDE_REGEXP"
                )
        for key, last in table.definitions.items():
            for definition in last.history():
                yield from _swallowed(definition)
                if key.upper() in knobs.POLICY:
                    yield from _replaced(table, definition)


def _swallowed(definition: Definition) -> Iterator[Finding]:
    text = definition.written
    if not definition.own or "=" not in text.string or "\n" in text.string or "[" in text.string:
        return
    for at, run in text.runs():
        found = _ASSIGNMENT.match(text.string, at)
        if (
            found
            and run.origin
            and definition.line
            and run.origin.line > definition.line.line
            and _is_htcondors(found[1])
            and (found[1].isupper() or found[1].upper() in knobs.POLICY)
        ):
            yield Finding(
                Place(*run.origin, len(found[1])),
                f"a backslash makes this line part of {definition.name}, so {found[1]} is not set",
                "remove the backslash from the end of the line above",
            )


def _replaced(table: Table, later: Definition) -> Iterator[Finding]:
    earlier = later.previous
    if not earlier or not earlier.own or later.extends or later.conditional or later.doubt or earlier.doubt:
        return
    default = defaults(table.setting.version).get(later.name.lower(), "")
    if "".join(earlier.value.string.lower().split()) not in (
        "".join(v.lower().split()) for v in (default, later.value.string)
    ):
        by = f"`use {later.template}`" if later.template else "a later line"
        yield Finding(
            place_of(earlier),
            f"this value of {earlier.name} is never used: {by} replaces it at {later.line}",
            f"remove one, swap them, or build on the first with `$({earlier.name})`",
            related=(place_of(later, "this wins"),),
        )


@rule("CA041", bad="include command : /usr/bin/site-policy", good="START = True")
def unread_part(pool: Pool) -> Iterator[Finding]:
    """Part of the config could not be read, so the rules that need all of it are silent.

    No command is ever run, and a file may be missing where the config is checked. The output of
    `condor_config_val -dump` has no such parts.
    """
    for table in _tables(pool):
        for origin, cause in (*table.gaps, *table.absent):
            yield Finding(
                Place(*origin),
                f"{cause}, so what that part sets is unknown",
                "for every rule to apply, lint the output of `condor_config_val -dump`",
                "note",
            )
