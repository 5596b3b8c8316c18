from __future__ import annotations

import json
from typing import Any

import click

from classad.cli import printable
from matchmaker.config import DEFAULT_DIALECT, DIALECTS, Config, Definition, Expander, this_machine


@click.command("config")
@click.argument("path")
@click.argument("knobs", nargs=-1)
@click.option("-v", "--verbose", "-verbose", is_flag=True, help="Show how each value came about.")
@click.option(
    "--subsystem", "-subsystem", default="TOOL", metavar="DAEMON", help="Read it as this daemon does."
)
@click.option("--local-name", "-local-name", default="", metavar="NAME", help="The daemon's local name.")
@click.option(
    "--htcondor",
    type=click.Choice(list(DIALECTS)),
    default=DEFAULT_DIALECT,
    show_default=True,
    help="The dialect.",
)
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
    blank = Config(htcondor).reread(facts={name.lower(): value for name, value in this_machine().items()})
    config = blank.for_subsystem(subsystem, local_name).with_file(path)
    expander = Expander(config.table)
    found = [_account(config, expander, name) for name in knobs or config.explicit_names()]
    for origin, cause in config.table.unread_includes:
        click.echo(printable(f"{origin}: {cause}, so what that part sets is unknown"), err=True)
    if format == "json":
        click.echo(json.dumps(found, indent=2))
    for knob in found if format == "text" else ():
        if knob["assignments"]:
            _print(knob, verbose or bool(knobs))
        else:
            click.echo(f"Not defined: {printable(knob['name'])}", err=True)
    click.get_current_context().exit(int(any(not knob["assignments"] for knob in found)))


def _account(config: Config, expander: Expander, name: str) -> dict[str, Any]:
    definition = config.table.find(name)
    text = expander.value(name)
    macros = {}
    for use, _, _ in sorted(text.pastes(), key=lambda paste: (paste[1], -paste[2])) if text else ():
        used = config.table.find(use.name)
        if used and use.name.lower() != name.lower():
            macros[use.name.lower()] = _assignment(used)
    return {
        "name": name,
        "value": text.shown.strip() if text else None,
        "known": config.is_known(name),
        "assignments": [_assignment(each) for each in definition.history()] if definition else [],
        "macros": list(macros.values()),
    }


def _assignment(definition: Definition) -> dict[str, Any]:
    line = definition.line
    return {
        "name": definition.name,
        "text": definition.written.shown,
        "file": line and line.file,
        "line": line and line.line,
        "template": definition.template or None,
    }


def _print(knob: dict[str, Any], with_reasons: bool) -> None:
    rows = [printable(row.replace("\t", " ")) for row in (knob["value"] or "").split("\n")]
    name = printable(knob["name"])
    click.echo("\n".join([f"{name} @=end", *rows, "@end"]) if len(rows) > 1 else f"{name} = {rows[0]}")
    for verb, part in (("set", "assignments"), ("uses", "macros")) if with_reasons else ():
        for each in knob[part]:
            where = f"{each['file']}:{each['line']}" if each["file"] else "HTCondor's defaults"
            where += f", by use {each['template']}" if each["template"] else ""
            click.secho(printable(f"  # {verb} {each['name']} = {each['text']}  ({where})"), dim=True)
