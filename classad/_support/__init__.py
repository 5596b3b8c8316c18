"""Utilities that `classad` and `matchmaker` share, and the language's limits."""

from typing import TYPE_CHECKING

from classad._support.durations import MAX_DURATION, format_duration, parse_duration
from classad._support.extras import import_extra, install_command, is_instance_from
from classad._support.forks import DICTIONARY_LOCK, KERNEL_LOCK, STATE_LOCK, cached_property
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
from classad._support.spreadsheets import inert
from classad._support.stack import stack_headroom, with_stack_headroom

if TYPE_CHECKING:
    from classad._support.atomic import replacing
    from classad._support.cache import cache_folder, lasting_cache_folder, read_cached, write_cached
else:  # these load shutil and tempfile, which a script with one ad does not need
    __getattr__ = lazy_exports(
        __name__,
        {"atomic": "replacing", "cache": "cache_folder lasting_cache_folder read_cached write_cached"},
    )

__all__ = [
    "CHARACTERS_PER_STEP",
    "DICTIONARY_LOCK",
    "KERNEL_LOCK",
    "MAX_BUILT_STRING",
    "MAX_DEPTH",
    "MAX_DURATION",
    "MAX_EVALUATION_DEPTH",
    "MAX_LENGTH",
    "MAX_REFERENCE_DEPTH",
    "MAX_REGEXP_STEPS",
    "MAX_STEPS",
    "STATE_LOCK",
    "cache_folder",
    "cached_property",
    "counted",
    "did_you_mean",
    "format_duration",
    "gc_infrequent",
    "gc_paused",
    "import_extra",
    "inert",
    "install_command",
    "is_instance_from",
    "lasting_cache_folder",
    "lazy_exports",
    "nearest_name",
    "parse_duration",
    "read_cached",
    "replacing",
    "stack_headroom",
    "with_stack_headroom",
    "write_cached",
]
