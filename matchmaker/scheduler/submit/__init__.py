"""HTCondor's submit files in, job ads out."""

from matchmaker.config import platform_of
from matchmaker.scheduler.submit.submit_file import SubmitFile
from matchmaker.scheduler.submit.queue_statement import read_text
from matchmaker.scheduler.submit.launch import CommandLine, command_line
from matchmaker.scheduler.submit.submitter import Submitter

__all__ = ["CommandLine", "SubmitFile", "Submitter", "command_line", "platform_of", "read_text"]
