"""HTCondor's submit files in, job ads out."""

from matchmaker.scheduler.submit.cluster import SubmitFile
from matchmaker.scheduler.submit.submitter import Submitter

__all__ = ["SubmitFile", "Submitter"]
