"""`classad convert`, which writes a file of ads in another format."""

from __future__ import annotations

import click

from classad.formats import Format, read_file, write_file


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
    write_file(read_file(source), destination, format)
