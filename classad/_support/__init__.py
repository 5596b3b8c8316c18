"""Utilities that `classad` and `matchmaker` share, and the language's limits."""

from typing import TYPE_CHECKING

from classad._support.durations import format_duration
from classad._support.extras import install_command
from classad._support.gc_pause import gc_infrequent, gc_paused
from classad._support.lazy import lazy_exports
from classad._support.limits import (
    CHARACTERS_PER_STEP,
    MAX_BUILT_STRING,
    MAX_DEPTH,
    MAX_EVALUATION_DEPTH,
    MAX_LENGTH,
    MAX_REFERENCE_DEPTH,
    MAX_REGEXP_STEPS,
    MAX_STEPS,
)
from classad._support.plurals import counted
from classad._support.spelling import did_you_mean, nearest_name
from classad._support.stack import stack_headroom, with_stack_headroom

if TYPE_CHECKING:
    from classad._support.atomic import replacing
    from classad._support.cache import cache_folder, lasting_cache_folder
else:  # these load shutil and tempfile, which a script with one ad does not need
    __getattr__ = lazy_exports(
        __name__, {"atomic": "replacing", "cache": "cache_folder lasting_cache_folder"}
    )

__all__ = [
    "CHARACTERS_PER_STEP",
    "MAX_BUILT_STRING",
    "MAX_DEPTH",
    "MAX_EVALUATION_DEPTH",
    "MAX_LENGTH",
    "MAX_REFERENCE_DEPTH",
    "MAX_REGEXP_STEPS",
    "MAX_STEPS",
    "cache_folder",
    "counted",
    "did_you_mean",
    "format_duration",
    "gc_infrequent",
    "gc_paused",
    "install_command",
    "lasting_cache_folder",
    "lazy_exports",
    "nearest_name",
    "replacing",
    "stack_headroom",
    "with_stack_headroom",
]
