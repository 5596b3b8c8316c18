"""Every size at which the library switches from one way of doing some work to another.

None of them changes an answer, only how fast it comes. The tests lower them all, so that small inputs take
the paths of large ones. For that to work, read one as `thresholds.NAME` at the moment it is needed, and
compare a size with it directly. The limits that do change answers are in `classad._support.limits`.
"""

# Parsing and interpreting.

MAX_TEMPLATE_DEPTH = 60
"""A deeper clause gets no template, which is filled in by recursion. Lark parses each one like it."""
MAX_NESTED_CONJUNCTIONS = 8
"""Text is split at `&&` inside only this many parentheses, as each level reads its text again."""
MAX_CLOSURE_DEPTH = 60
"""A deeper tree is left to the reference evaluator."""
MAX_CLOSURE_REFERENCES = 500
"""An evaluation that follows more attributes starts again in the reference evaluator, which sees cycles."""
MAX_CLOSURE_STRING = 1024
"""A call that builds a longer string is left to the reference evaluator, which counts what it costs."""
MAX_CACHED_ATTR_REFS = 100_000
"""An `AttrRefsCache` starts afresh once it holds this many more than eight for each tree that is asked about."""

# Reading files.

PARSE_CHUNK_BYTES = 1 << 18
"""New syntax, JSON and XML are read this much at a time."""
MIN_SCANNED_BYTES = 1 << 21
"""A shorter file is read by Python, which gets through this much while Numba would be loading."""
SCAN_CHUNK_BYTES = 1 << 21
"""The scanner reads this much at a time."""
MAX_PARSED_BYTES_KEPT = 1 << 23
"""A scanned table keeps the trees of this much expression text. The rest is parsed again if it is read."""

# Storage.

MAX_VALUES_NUMBERED_IN_CACHE = 2047
"""A scanned column is decoded with a small hash table, and again with a full one if it has more values."""
MAX_ROWS_DECODED_PER_READ = 512
"""Single rows read their own cells, until one row in this many has. Then the whole column is decoded."""
MAX_SPARE_DICTIONARY_VALUES = 16
"""A column's dictionary is trimmed once it has this many values more than two for each row."""
MAX_ROWS_GROUPED_DIRECTLY = 2048
"""More rows than this are first reduced to their runs of equal neighbours."""
MAX_SPARE_GROUP_KEYS = 1 << 16
"""Grouping sorts its keys once there could be this many more than sixteen for each row."""
MAX_EAGERLY_DECODED_VALUES = 4096
"""`RowKeys` decodes a column with more distinct values than this only on demand."""
MAX_VALUES_DECODED_SINGLY = 8
"""A longer vector whose values have one type is converted to Python's values in one call."""

# Choosing an engine.

MIN_PAIRS_TO_LOAD_NUMBA = 3000
"""Interpreting an expression for this many pairs of ads takes about as long as loading Numba."""
MIN_PAIRS_TO_PLAN = 32
"""Interpreting an expression for this many pairs of ads takes about as long as planning it."""

# Planning.

MAX_EXPRESSIONS_PLANNED_SINGLY = 16
"""A column with more distinct expressions than this gets one plan for each shape of expression."""
MAX_SHAPES = 8
"""A column with more shapes than this gets a program for each expression, and one plan that runs them all."""
MIN_ROWS_PER_PLAN = 200
"""A column's few expressions are planned singly, whatever their shapes, if each has about this many rows."""
MAX_PROGRAM_INPUTS = 256
"""A column's programs may have this many kinds of part planned. One that needs a rarer kind is interpreted."""
MAX_INLINED_PER_PROGRAM = 16
"""A program may contain this many expressions of the attributes that it refers to. Any more have to be planned."""
MAX_PROGRAM_COLUMNS = 64
"""What programs gave is dropped at any change to the table, if they read more columns than this."""
MAX_SHAPE_DEPTH = 100
"""A deeper expression shares a shape only with those that are equal to it."""
MAX_DEVICE_LISTS_READ_SINGLY = 8
"""If more rows than this hold one list of devices, those that agree in the devices' ads are read together."""
MAX_INLINED_REFERENCES = 100
"""A longer chain of attributes that refer each to the next is left to the interpreter."""
MAX_INLINED_DEPTH = 1000
"""A chain of attributes whose expressions are together deeper than this is left to the interpreter."""
MAX_FOLDED_STRING = 1 << 14
"""A call that builds a longer string is left to the interpreter, which counts what such strings cost."""
MAX_PLANNED_DRAWS = 1000
"""An attribute that calls `random()` more often than this is left to the interpreter."""
MAX_CHAINED_OPERANDS = 8
"""A longer run of `&&` or `||` becomes a balanced tree rather than a chain."""
MAX_EXPANSIONS_PER_CONDITION = 200
"""A condition is planned whole if splitting it at `&&` expands more attributes, as a cycle would."""

# Keeping plans. Past these an evaluator starts afresh, so that one which lives for weeks does not grow.

MAX_CACHED_PLANS = 300_000
"""The plans that one evaluator may hold."""
MAX_CACHED_UNIONS = 64
"""The lists of all the names that a pairing has read, which are long where there are programs."""
MAX_SPARE_PLANS = 10_000
"""The plans that it may hold beyond four times the most that were made at one reading of the clock."""
MAX_SPARE_STRINGS = 100_000
"""The strings that it may have interned beyond eight for each row."""

# Executing.

MIN_RESULT_CACHE_BYTES = 96 << 20
"""The result cache drops its oldest entries past this size, unless the next threshold allows more."""
RESULT_CACHE_BYTES_PER_ROW = 2048
"""The result cache's size for a large table."""
MAX_EAGERLY_CACHED_VALUES = 256
"""A longer vector that is cheap to compute is cached only when it is needed a second time."""
MAX_INTERPRETATIONS_PER_FRAGMENT = 1024
"""The interpreter's results for one part of an expression are dropped once there are more."""
MAX_STRINGS_CALLED_SINGLY = 16
"""A function goes to its string kernel, if it has one, on a vector with more values than this."""
MAX_PREFETCHED_NAMES = 200
"""If matching one job has read more of its attributes, most are absent, and the next job's are read on demand."""
MAX_BEST_BY_INSERTION = 128
"""To pick more of the best rows than this, all of them are sorted."""

# Evaluating a batch of other ads.

MAX_ADS_PLANNED_SINGLY = 4
"""If no more ads than this differ in what an expression reads, each gets a plan with its literals folded."""
MAX_PAIRS_PER_BLOCK = 1 << 15
"""The pairs of an ad and a row are evaluated this many at a time, so that they stay in the processor's cache."""
MIN_ADS_PER_PROGRAM_RUN = 64
"""A row's program is run for at least this many ads in a row, however large that makes a block."""

# Fusing kernels. The times are in seconds, as measured on a small cloud machine.

MIN_FUSED_ROWS = 2000
"""The plans of a smaller table are never fused."""
MIN_FUSED_ROW_STEPS = 40_000
"""With fewer rows times steps, finding a plan's shape costs more than a fused kernel could save."""
MAX_FUSED_STEPS = 24
"""A larger plan is cut into several kernels."""
FUSION_SECONDS_SAVED_PER_ROW_STEP = 1.5e-9
"""A shape gets its kernel once that would have saved as much time as it takes to compile or load."""
FUSION_SECONDS_TO_COMPILE = 0.5
FUSION_SECONDS_TO_COMPILE_PER_STEP = 0.05
FUSION_SECONDS_TO_LOAD = 0.01
