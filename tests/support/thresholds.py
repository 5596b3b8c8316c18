"""Lowering every size threshold, so that small inputs take the paths of large ones."""

import operator
from contextlib import ExitStack, contextmanager
from unittest import mock

from classad import thresholds
from matchmaker.negotiator import thresholds as negotiator_thresholds
from matchmaker.scheduler import thresholds as scheduler_thresholds

# A module of thresholds, and a low value for each. They are low enough for some of a test's inputs to cross
# them, but not so low that everything falls back to the interpreter.
LOW = {
    thresholds: {
        "MAX_TEMPLATE_DEPTH": 3,
        "MAX_NESTED_CONJUNCTIONS": 1,
        "MAX_CLOSURE_DEPTH": 6,
        "MAX_CLOSURE_REFERENCES": 3,
        "MAX_CLOSURE_STRING": 8,
        "MAX_CACHED_ATTR_REFS": 4,
        "PARSE_CHUNK_BYTES": 16,
        "MIN_SCANNED_BYTES": 8,
        "SCAN_CHUNK_BYTES": 256,
        "MAX_PARSED_BYTES_KEPT": 200,
        "MAX_VALUES_NUMBERED_IN_CACHE": 3,
        "MAX_ROWS_DECODED_PER_READ": 2,
        "MAX_SPARE_DICTIONARY_VALUES": 0,
        "MAX_ROWS_GROUPED_DIRECTLY": 2,
        "MAX_SPARE_GROUP_KEYS": 0,
        "MAX_EAGERLY_DECODED_VALUES": 3,
        "MAX_VALUES_DECODED_SINGLY": 1,
        "MIN_PAIRS_TO_LOAD_NUMBA": 0,
        "MIN_PAIRS_TO_PLAN": 0,
        "MAX_EXPRESSIONS_PLANNED_SINGLY": 2,
        "MAX_SHAPES": 3,
        "MIN_ROWS_PER_PLAN": 4,
        "MAX_PROGRAM_INPUTS": 6,
        "MAX_INLINED_PER_PROGRAM": 5,
        "MAX_PROGRAM_COLUMNS": 3,
        "MAX_SHAPE_DEPTH": 4,
        "MAX_DEVICE_LISTS_READ_SINGLY": 2,
        "MAX_INLINED_REFERENCES": 3,
        "MAX_INLINED_DEPTH": 12,
        "MAX_FOLDED_STRING": 8,
        "MAX_PLANNED_DRAWS": 1,
        "MAX_CHAINED_OPERANDS": 2,
        "MAX_EXPANSIONS_PER_CONDITION": 2,
        "MAX_CACHED_PLANS": 30,
        "MAX_CACHED_UNIONS": 1,
        "MAX_SPARE_PLANS": 0,
        "MAX_SPARE_STRINGS": 0,
        "MIN_RESULT_CACHE_BYTES": 8192,
        "RESULT_CACHE_BYTES_PER_ROW": 0,
        "MAX_EAGERLY_CACHED_VALUES": 4,
        "MAX_INTERPRETATIONS_PER_FRAGMENT": 1,
        "MAX_STRINGS_CALLED_SINGLY": 1,
        "MAX_PREFETCHED_NAMES": 8,
        "MAX_BEST_BY_INSERTION": 2,
        "MAX_ADS_PLANNED_SINGLY": 1,
        "MAX_PAIRS_PER_BLOCK": 100,
        "MIN_ADS_PER_PROGRAM_RUN": 3,
        "MIN_FUSED_ROWS": 2,
        "MIN_FUSED_ROW_STEPS": 0,
        "MAX_FUSED_STEPS": 4,
    },
    negotiator_thresholds: {
        "MAX_LEFTOVER_REFUSALS": 0,
        "MIN_REQUESTS_FOR_COMPILED_TURNS": 0,
        "MIN_BATCH_BYTES": 800,
        "BATCH_BYTES_PER_SLOT": 0,
        "MAX_SORTED_CANDIDATES": 2,
        "MAX_CACHED_REQUESTS": 1,
        "MAX_UNPRUNED_ANSWERS": 1,
        "MAX_CACHED_PAIRINGS": 1,
    },
    scheduler_thresholds: {"MIN_SCREENED_AUTOCLUSTERS": 2, "CANDIDATES_BEFORE_SCREENING": 1},
}
# These make every shape of plan worth a kernel of its own, which takes about a second to compile.
FREE_FUSION = {
    "FUSION_SECONDS_SAVED_PER_ROW_STEP": 1.0,
    "FUSION_SECONDS_TO_COMPILE": 0.0,
    "FUSION_SECONDS_TO_COMPILE_PER_STEP": 0.0,
    "FUSION_SECONDS_TO_LOAD": 0.0,
}


def _watched(name, value, crossed):
    """Return `value` as an integer that adds `name` to `crossed` when it is compared with a size beyond it."""
    is_beyond = operator.gt if name.startswith("MAX_") else operator.ge

    def watching(compare):
        def method(_, size):
            if is_beyond(size, value):
                crossed.add(name)
            return compare(value, size)

        return method

    methods = {f"__{op}__": watching(getattr(operator, op)) for op in ("lt", "le", "gt", "ge")}
    return type("Threshold", (int,), methods)(value)


@contextmanager
def low_thresholds(*, fuse=False):
    """Lower every threshold, and yield a set that collects the names of those that are crossed.

    Shapes to fuse are always looked for, but their kernels are compiled only with `fuse`.
    """
    crossed = set()
    with ExitStack() as stack:
        for module, values in LOW.items():
            watched = {name: _watched(name, value, crossed) for name, value in values.items()}
            stack.enter_context(mock.patch.multiple(module, **watched))
        if fuse:
            stack.enter_context(mock.patch.multiple(thresholds, **FREE_FUSION))
        yield crossed
