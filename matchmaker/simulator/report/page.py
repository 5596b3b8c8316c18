"""A simulation or a comparison as one self-contained page. This needs the `report` extra."""

from __future__ import annotations

from importlib import resources

import jinja2

from matchmaker.lint import lint_config
from matchmaker.simulator.report import summary as wording
from matchmaker.simulator.report.charts import COLOURS, Charts
from matchmaker.simulator.study.comparison import Comparison


def _visible(value: object) -> object:
    """Control characters and undecodable bytes are spelled out. What the template has marked up stays."""
    if type(value) is not str or value.isprintable():
        return value
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in value)


def report_html(comparison: Comparison) -> str:
    """For one run, pass `Comparison([variant], [[outcome]])`."""
    several = len(comparison.variants) > 1
    configs = [
        {
            "name": f"{wording.letter(at)}: {variant.name}" if several else variant.name,
            "colour": COLOURS[at] if at < len(COLOURS) else None,
            "verdict": wording.verdict(comparison, at),
            "findings": lint_config(variant.config).findings,
        }
        for at, variant in enumerate(comparison.variants)
    ]
    trade = [wording.trade_table(comparison)] if several else []
    engine = jinja2.Environment(
        autoescape=True, finalize=_visible, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    page = engine.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8")).render(
        title="Policies compared" if several else "A simulated pool",
        extent=wording.extent(comparison),
        configs=configs,
        panels=Charts(comparison).panels(),
        tables=[*trade, wording.pool_table(comparison), *wording.share_tables(comparison, 200)],
        assumed=wording.assumed(comparison),
    )
    return page.lstrip()
