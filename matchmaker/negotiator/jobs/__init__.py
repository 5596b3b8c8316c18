"""The schedds' side of a cycle: autoclusters, and each submitter's idle jobs in order. Start with `queues.py`."""

from matchmaker.negotiator.jobs.autoclusterer import Autoclusterer
from matchmaker.negotiator.jobs.order import JOB_PRIORITIES, JobOrder
from matchmaker.negotiator.jobs.queues import WEIGHT_OF_SLOT, ScheddQueues
from matchmaker.negotiator.jobs.request_ads import JOB_IDS, RequestAds
from matchmaker.negotiator.jobs.significant import negotiator_significant_attrs, policy_expressions
from matchmaker.negotiator.jobs.submitter_constraint import is_schedd_figure
from matchmaker.negotiator.jobs.submitter_names import SUBMITTER_ATTRIBUTES, submitter_of
from matchmaker.negotiator.jobs.submitter_queue import SPAN, JobSpan, OfferedJobs, ScheddState, SubmitterQueue

__all__ = [
    "JOB_IDS",
    "JOB_PRIORITIES",
    "SPAN",
    "SUBMITTER_ATTRIBUTES",
    "WEIGHT_OF_SLOT",
    "Autoclusterer",
    "JobOrder",
    "JobSpan",
    "OfferedJobs",
    "RequestAds",
    "ScheddQueues",
    "ScheddState",
    "SubmitterQueue",
    "is_schedd_figure",
    "negotiator_significant_attrs",
    "policy_expressions",
    "submitter_of",
]
