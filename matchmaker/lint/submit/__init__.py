"""Submit files as the linter reads them. Start at `files`, which gives each a `SubmitContext`."""

from matchmaker.lint.submit.context import SubmitContext, is_attribute, plain_name, size_of
from matchmaker.lint.submit.file_kinds import is_submit_file
from matchmaker.lint.submit.files import sort_paths, submit_contexts

__all__ = [
    "SubmitContext",
    "is_attribute",
    "is_submit_file",
    "plain_name",
    "size_of",
    "sort_paths",
    "submit_contexts",
]
