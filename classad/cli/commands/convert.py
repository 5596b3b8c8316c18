"""`classad convert`, which writes a file of ads in another format."""

from __future__ import annotations

from pathlib import Path

import click

from classad.cli.terminal import escaping
from classad.formats import Format, read_file, write_ads, write_file


@click.command("convert")
@click.argument("source")
@click.argument("destination", default="-")
@click.option(
    "--to",
    "--format",
    "format",
    type=click.Choice([format.value for format in Format]),
    help="The format to write.",
)
def command(source: str, destination: str, format: str | None) -> None:
    """Write a file of ads in another format.

    Without --to, the destination's suffix decides: .json, .jsonl, .xml, and otherwise -long. A name that
    ends in .gz is gzipped. Either file may be - for standard input or output.
    """
    if destination == "-" or Path(destination).is_char_device():
        with click.open_file(destination, "wb") as output:
            write_ads(read_file(source), escaping(output), format or Format.LONG)
    else:
        write_file(read_file(source), destination, format)
