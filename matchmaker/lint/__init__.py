"""Finds faults in an HTCondor pool's policy before it is deployed, and proves them."""

from matchmaker.lint.context import Samples
from matchmaker.lint.engine import Options, Report, lint_config, lint_paths, lint_text
from matchmaker.lint.findings import Finding, Place, Witness
from matchmaker.lint.summary import ways

__all__ = [
    "Finding",
    "Options",
    "Place",
    "Report",
    "Samples",
    "Witness",
    "lint_config",
    "lint_paths",
    "lint_text",
    "ways",
]
