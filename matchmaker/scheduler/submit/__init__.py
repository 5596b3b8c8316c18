"""Turning HTCondor's submit files into job ads.

Start with `submit_file.SubmitFile`. It has `reader` carry out the file's lines, in the macro language of
`matchmaker.config`. At each `queue_statement`, the functions in `execution_commands` and
`matching_commands` turn the `commands` so far into each job's attributes.
"""

from matchmaker.scheduler.submit.files import read_text
from matchmaker.scheduler.submit.requirements import resource_clauses
from matchmaker.scheduler.submit.submit_file import SubmitFile
from matchmaker.scheduler.submit.submitter import Submitter

__all__ = ["SubmitFile", "Submitter", "read_text", "resource_clauses"]
