"""`matchmaker config`: the value of a knob, and how it came about."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

import click

from classad.cli import printable
from matchmaker.cli.version_option import version_option
from matchmaker.config import Config, Definition, Expander, this_machine


@click.command("config")
@click.argument("path")
@click.argument("knobs", nargs=-1)
@click.option("-v", "--verbose", "-verbose", is_flag=True, help="Show how each value came about.")
@click.option(
    "--subsystem", "-subsystem", default="TOOL", metavar="DAEMON", help="Read it as this daemon does."
)
@click.option("--local-name", "-local-name", default="", metavar="NAME", help="The daemon's local name.")
@version_option()
@click.option("--format", "format", type=click.Choice(["text", "json"]), default="text")
def command(
    path: str,
    knobs: tuple[str, ...],
    verbose: bool,
    subsystem: str,
    local_name: str,
    htcondor: str,
    format: str,
) -> None:
    """Show the value of each KNOB, or of all that the config sets, and where it comes from.

    PATH is a root file, a folder such as config.d, or the output of condor_config_val -dump. No command in
    it is run. The status is 1 if a KNOB is not defined.
    """
    facts = {name.lower(): value for name, value in this_machine().items()}
    config = (
        Config(htcondor)
        .reread(facts=facts, searches_checkout=True)
        .for_subsystem(subsystem, local_name)
        .with_file(path)
    )
    expander = Expander(config.table)
    reports = [_report(name, config, expander) for name in knobs or config.explicit_names()]
    for origin, cause in config.table.unread_includes:
        click.echo(printable(f"{origin}: {cause}, so what that part sets is unknown"), err=True)
    for origin, cause in (*config.table.stand_ins, *config.table.missing_includes):
        click.echo(printable(f"{origin}: {cause}"), err=True)
    if format == "json":
        click.echo(json.dumps([asdict(report) for report in reports], indent=2))
    else:
        for report in reports:
            _print(report, verbose=verbose or bool(knobs))
    click.get_current_context().exit(0 if all(report.value is not None for report in reports) else 1)


@dataclass(frozen=True)
class _Assignment:
    """One assignment as it was written. A default has no file. The fields are the keys of the JSON output."""

    name: str
    text: str
    file: str | None
    line: int | None
    template: str | None


@dataclass(frozen=True)
class _KnobReport:
    """A knob's value, its assignments from the oldest on, and the last one of each macro that it uses."""

    name: str
    value: str | None
    known: bool
    assignments: list[_Assignment]
    macros: list[_Assignment]


def _report(name: str, config: Config, expander: Expander) -> _KnobReport:
    definition, text = config.table.find(name), expander.value(name)
    # In the order in which they are read: from left to right, and a macro before those within it.
    uses = (
        sorted(((start, -end, use) for use, start, end in text.pastes()), key=lambda each: each[:2])
        if text
        else []
    )
    macros = {}
    for _, _, use in uses:
        if use.name.lower() != name.lower() and (macro := config.table.find(use.name)):
            macros[use.name.lower()] = _assignment(macro)
    known, value = config.is_known(name), text.shown.strip() if text else None
    if config.table.unread_includes and not config.origin(name):  # the default may not be the site's value
        value = "<unknown>"
    return _KnobReport(
        name=name,
        value=value,
        known=known,
        assignments=[_assignment(each) for each in definition.history()] if definition else [],
        macros=list(macros.values()),
    )


def _assignment(definition: Definition) -> _Assignment:
    origin = definition.line
    return _Assignment(
        name=definition.name,
        text=definition.written.shown,
        file=origin.file if origin else None,
        line=origin.line if origin else None,
        template=definition.template or None,
    )


def _print(report: _KnobReport, *, verbose: bool) -> None:
    name = printable(report.name)
    if report.value is None:
        click.echo(f"Not defined: {name}", err=True)
        return
    rows = [printable(row.replace("\t", " ")) for row in report.value.split("\n")]
    click.echo("\n".join([f"{name} @=end", *rows, "@end"]) if len(rows) > 1 else f"{name} = {rows[0]}")
    if not report.known and "<unknown>" not in report.value:
        click.secho("  # unknown: a part that was not read, or a condition, may change it", dim=True)
    if not verbose:
        return
    for verb, assignments in (("set", report.assignments), ("uses", report.macros)):
        for each in assignments:
            where = f"{each.file}:{each.line}" if each.file else "HTCondor's defaults"
            if each.template:
                where += f", by use {each.template}"
            click.secho(printable(f"  # {verb} {each.name} = {each.text}  ({where})"), dim=True)
