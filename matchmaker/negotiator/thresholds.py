"""Every size at which the negotiator switches from one way of doing some work to another.

None of them changes what a cycle decides. As with `classad.thresholds`, the tests lower them all, so read one
as `thresholds.NAME` no earlier than the cycle that needs it, and compare a size with it directly.
"""

MIN_REQUESTS_FOR_COMPILED_TURNS = 150
"""With fewer, plain turns are over before a batch would be evaluated. Four matches count as one request."""
MIN_BATCH_BYTES = 64 << 20
"""What the answers for one batch of requests may take. Once batches take as much together, their queues turn plain."""
BATCH_BYTES_PER_SLOT = 4096
"""The same in a large pool."""
MAX_SORTED_CANDIDATES = 24
"""A match list puts at most this many of its best slots in order at a time."""
MAX_CACHED_REQUESTS = 8192
"""A cycle forgets its resource requests once it holds more. Most are then tried once, and rejected."""
MAX_UNPRUNED_ANSWERS = 1024
"""An `AnswerCache` with more answers than this may drop the stale ones between cycles."""
MAX_CACHED_PAIRINGS = 4096
"""Beyond this many, the pairings of request ads with the slots that were used least recently are dropped."""
MAX_LEFTOVER_REFUSALS = 100
"""Once more jobs than this have not suited what is left of a slot, the rest are screened on columns."""
