"""Turning HTCondor's submit files into job ads.

Start with `submit_file.SubmitFile`. It has `reader` carry out the file's lines, in the macro language of
`matchmaker.config`. At each `queue_statement`, `job_factory` applies the rules in the `*_commands` modules, which
turn the `commands` so far into each job's attributes as condor_submit would.

Our scheduler lacks some features, and `scheduler_limits` refuses them. A trial, which is a mode of the `submitter`,
has the same rules and refuses none. `trial` puts such jobs into a snapshot. `inspection` reads a file for the
linter, which cannot know all that the file will be given.
"""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from matchmaker.scheduler.submit.files import read_text
from matchmaker.scheduler.submit.requirements import resource_clauses
from matchmaker.scheduler.submit.submit_file import SubmitFile
from matchmaker.scheduler.submit.submitter import Submitter

if TYPE_CHECKING:
    from matchmaker.scheduler.submit.access_point import AccessPoint
    from matchmaker.scheduler.submit.inspection import Inspection, QueuedJob, inspect_submit_file
    from matchmaker.scheduler.submit.trial import TrialSubmission, with_jobs, with_submit_file
    from matchmaker.scheduler.submit.vocabulary import COMMANDS, is_command
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "access_point": "AccessPoint",
            "inspection": "Inspection QueuedJob inspect_submit_file",
            "trial": "TrialSubmission with_jobs with_submit_file",
            "vocabulary": "COMMANDS is_command",
        },
    )

__all__ = [
    "COMMANDS",
    "AccessPoint",
    "Inspection",
    "QueuedJob",
    "SubmitFile",
    "Submitter",
    "TrialSubmission",
    "inspect_submit_file",
    "is_command",
    "read_text",
    "resource_clauses",
    "with_jobs",
    "with_submit_file",
]
