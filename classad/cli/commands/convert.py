"""`classad convert`, which writes a file of ads in another format."""

from __future__ import annotations

import itertools

import click

from classad.cli.terminal import escaping
from classad.columnar import AdTable, write_frame
from classad.formats import Format, FrameFormat, format_for, open_output, write_ads


@click.command("convert")
@click.argument("source")
@click.argument("destination", default="-")
@click.option(
    "--to",
    "--format",
    "format",
    type=click.Choice([format.value for format in (*Format, *FrameFormat)]),
    help="The format to write.",
)
@click.option("--no-evaluate", is_flag=True, help="In Parquet or CSV, keep expressions as ClassAd text.")
def command(source: str, destination: str, format: str | None, no_evaluate: bool) -> None:
    """Write a file of ads in another format.

    Without --to, the destination's suffix decides: .json, .jsonl, .xml, .parquet, .csv, or for -long .ads, .txt or
    none. A name that ends in .gz is gzipped. Either file may be - for standard input or output.
    """
    chosen = format_for(destination, format)
    with open_output(destination) as output:
        stream = escaping(output)
        if isinstance(chosen, FrameFormat):
            write_frame(AdTable.read(source).to_arrow(evaluate=not no_evaluate), stream, chosen)
        else:
            write_ads(itertools.chain.from_iterable(AdTable.read_batches(source)), stream, chosen)
