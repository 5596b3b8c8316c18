"""Submit files as the linter reads them. Start at `files`, which gives each a `SubmitContext`."""

from matchmaker.lint.submit.context import SubmitContext, is_attribute, plain_name, size_of
from matchmaker.lint.submit.files import is_submit_file, split_off_submit_files, submit_contexts

__all__ = [
    "SubmitContext",
    "is_attribute",
    "is_submit_file",
    "plain_name",
    "size_of",
    "split_off_submit_files",
    "submit_contexts",
]
