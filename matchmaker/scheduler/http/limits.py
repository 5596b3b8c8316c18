"""Limits on what one request may hold or ask for. The client and the server share them."""

MAX_BODY_BYTES = 1 << 20

# Lengths, in characters
MAX_CONFIG_LENGTH = 1 << 18
MAX_EXPRESSION_LENGTH = 8192
MAX_REASON_LENGTH = 1000
MAX_NAME_LENGTH = 256
MAX_KEY_LENGTH = 200  # of an Idempotency-Key

# Counts
MAX_PAGE_SIZE = 1000
MAX_NAMES = 200  # in one list of attributes, macros, slots or the like
MAX_TARGETS = 10_000  # of one action

MAX_SCAN_SECONDS = 2  # spent on filling one page
