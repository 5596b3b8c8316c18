"""Every size at which the scheduler switches from one way of doing some work to another.

None of them changes which job runs where. As with `classad.thresholds`, the tests lower them all, so read one as
`thresholds.NAME` at the moment it is needed, and compare a size with it directly.
"""

MIN_SCREENED_AUTOCLUSTERS = 200
"""With fewer idle autoclusters of a submitter, a claim tries them all one by one, and needs no Numba."""
CANDIDATES_BEFORE_SCREENING = 16
"""With more, it still tries this many singly, since one of the first usually fits."""
