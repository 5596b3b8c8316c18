"""The command that writes a benchmark pool."""

from pathlib import Path

import click

from benchmarks.pools import KINDS, write_pool
from benchmarks.pools.ospool import SAMPLE


@click.command(epilog="\n\n".join(f"{kind}: {module.__doc__}" for kind, module in KINDS.items()))
@click.argument("kind", type=click.Choice(list(KINDS)))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiplies slots and jobs."
)
@click.option("--seed", default=1)
@click.option(
    "--sample",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For ospool: the output of `condor_status -long` to grow the slots from.",
)
def main(kind, folder, scale, seed, sample):
    """Write a benchmark pool as a snapshot folder."""
    if (kind == "ospool" and not (sample or SAMPLE.exists())) or (kind != "ospool" and sample):
        raise click.UsageError("ospool, and no other pool, is grown from a --sample")
    options = {"sample": sample} if sample else {}
    write_pool(kind, folder, scale, seed, **options)


main()
