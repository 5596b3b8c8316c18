"""Limits on what requests may hold, ask for and cost. The client and the server share them."""

MAX_BODY_BYTES = 1 << 20
MAX_PAGE_BYTES = 4 << 20  # the ad that passes this is its page's last
MAX_WRITTEN_BYTES = 64 << 20  # of one submission's ads, or of one action's text in all its jobs
MAX_WORKER_BYTES = 2 << 30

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
MAX_SUBMITTED_JOBS = 100_000
MAX_ANONYMOUS_CONNECTIONS = 400  # that have shown no token
MAX_CONNECTIONS_PER_TOKEN = 1000  # each may hold a body, so together they can cost as much as half a worker
WORKERS_PER_TOKEN = 2

# Times
MAX_HEADER_SECONDS = 10  # for a new connection to show a token
MAX_TRANSFER_SECONDS = 30  # to send a body; and again to read the response
MAX_WAIT_SECONDS = 70  # for a free worker. A runaway request ends sooner, and the client waits for both.
MAX_REQUEST_SECONDS = 60
MAX_LANGUAGE_SECONDS = 20  # in place of that, to evaluate or to lint
ABANDONED_SECONDS = 5  # that a read may run though its client has gone, as stopping it costs a new worker
MAX_SCAN_SECONDS = 2  # spent on filling one page
RETRY_AFTER_SECONDS = 5  # as a 503 advises
SHUTDOWN_SECONDS = 5  # for the requests in hand, when the daemon stops
