from __future__ import annotations

import json
import re
from collections.abc import Iterable

import click

from classad import InputError
from classad.cli import printable
from matchmaker.config import DEFAULT_DIALECT, DIALECTS
from matchmaker.lint import Options, Samples, engine, formats, lint_paths, ways
from matchmaker.lint import fixes as fixing


def _words(_context: object, _option: object, values: Iterable[str]) -> list[str]:
    return re.findall(r"[^\s,]+", " ".join(values))


@click.command("lint")
@click.argument("paths", nargs=-1, metavar="PATH...")
@click.option("--format", "format", type=click.Choice(list(formats.FORMATS)), default="text")
@click.option(
    "--htcondor",
    type=click.Choice(list(DIALECTS)),
    default=DEFAULT_DIALECT,
    show_default=True,
    help="The dialect.",
)
@click.option(
    "--fragment", is_flag=True, help="The input is part of a config: what it does not set is unknown."
)
@click.option(
    "--external",
    multiple=True,
    callback=_words,
    metavar="MACROS",
    help="Macros that arrive at run time; * is a wildcard.",
)
@click.option(
    "--select", multiple=True, callback=_words, metavar="RULES", help="Run only these, by code or name."
)
@click.option("--ignore", multiple=True, callback=_words, metavar="RULES", help="Leave these out.")
@click.option("--slots", metavar="FILE", help="Real slot ads, from condor_status -long.")
@click.option("--jobs", metavar="FILE", help="Real job ads, from condor_q -long.")
@click.option("--priorities", metavar="FILE", help="Real priorities, from condor_userprio -long -modular.")
@click.option("--fix", is_flag=True, help="Apply the safe fixes.")
@click.option("--diff", is_flag=True, help="Print the safe fixes as a patch, and write nothing.")
@click.option("--summary", is_flag=True, help="List every way in which a running job can lose its slot.")
@click.option("--explain", metavar="RULE", help="Describe a rule, or `all`.")
def command(
    paths: tuple[str, ...],
    format: str,
    htcondor: str,
    fragment: bool,
    external: list[str],
    select: list[str],
    ignore: list[str],
    fix: bool,
    diff: bool,
    summary: bool,
    explain: str | None,
    **ads: str | None,
) -> None:
    """Find faults in a pool's preemption and matchmaking policy.

    A PATH is a root file, a folder such as config.d, a Jinja or ERB template, or the output of
    condor_config_val -dump or -summary. Several are read in order as one config; if more than one names a
    role, each of those is a machine of the same pool. The status is 1 if there is an error or a warning.
    """
    if explain:
        _explain(explain)
        return
    if not paths:
        raise click.UsageError("name a config file or folder")
    options = Options(htcondor, fragment, external, select, ignore, _samples(ads))
    if summary:
        _summarise(paths, options, format)
        return
    report = lint_paths(paths, options)
    changes = fixing.changes(paths, options, report) if fix or diff else []
    if diff:
        click.echo("".join(map(fixing.diff, changes)).encode("utf-8", "surrogateescape"), nl=False)
    else:
        for change in changes:
            fixing.write(change)
            click.echo(f"Fixed {printable(change.file)}.", err=True)
        report = lint_paths(paths, options) if changes else report
        click.echo(formats.FORMATS[format](report), nl=False)
    if format == "text":
        click.echo(formats.tally(report), err=True)
    click.get_current_context().exit(int(report.failed))


def _samples(files: dict[str, str | None]) -> Samples:
    if not any(files.values()):
        return Samples()
    from classad.columnar import AdTable

    return Samples(**{part: AdTable.read(file) for part, file in files.items() if file})


def _explain(name: str) -> None:
    if name == "all":
        click.echo(formats.reference(), nl=False)
        return
    for rule in engine.rules_named([name]):
        click.echo(f"{click.style(f'{rule.code} {rule.name}', bold=True)}\n\n{formats.explained(rule)}")


def _summarise(paths: tuple[str, ...], options: Options, format: str) -> None:
    if format not in ("text", "json"):
        raise click.UsageError("--summary prints text or json")
    pools = list(engine.pools(engine.machines(paths, options), options))
    for origin, cause in (problem for pool in pools for problem in pool.configs["STARTD"].table.problems):
        raise InputError(cause, *origin)
    found = list(dict.fromkeys(way for pool in pools for way in ways(pool)))
    if format == "json":
        click.echo(json.dumps([way._asdict() for way in found], indent=2))
        return
    for way in found:
        state = click.style(f"{way.state:<8}", {"on": "yellow", "off": "green"}.get(way.state), bold=True)
        where = f"  ({way.where})" if way.where else ""
        click.echo(f"{way.way:<14} {state} {printable(way.condition + where)}")
        for label in ("retirement", "vacate", "then") if way.state != "off" else ():
            click.echo(f"{'':<24}{label + ':':<12}{printable(getattr(way, label))}")
