"""What both packages need from Python and the file system, apart from the language."""

from classad._support.atomic import replacing
from classad._support.cache import cache_folder
from classad._support.gc_pause import gc_paused
from classad._support.lazy import lazy_exports
from classad._support.limits import (
    CHARACTERS_PER_STEP,
    MAX_BUILT_STRING,
    MAX_EVALUATION_DEPTH,
    MAX_REFERENCE_DEPTH,
    MAX_REGEXP_STEPS,
    MAX_STEPS,
    stack_headroom,
    with_stack_headroom,
)
from classad._support.spelling import did_you_mean, nearest_name

__all__ = [
    "CHARACTERS_PER_STEP",
    "MAX_BUILT_STRING",
    "MAX_EVALUATION_DEPTH",
    "MAX_REFERENCE_DEPTH",
    "MAX_REGEXP_STEPS",
    "MAX_STEPS",
    "cache_folder",
    "did_you_mean",
    "gc_paused",
    "lazy_exports",
    "nearest_name",
    "replacing",
    "stack_headroom",
    "with_stack_headroom",
]
