"""Turning a job ad into the process that an executor starts."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import PurePath

from classad import InputError
from classad.interpreter import evaluate
from classad.model import UNDEFINED, Attributes
from matchmaker.scheduler.model import (
    NODE_PLACEHOLDER,
    parse_new_environment,
    parse_old_environment,
    split_new_arguments,
    split_old_arguments,
)


@dataclass(frozen=True)
class CommandLine:
    """A process to start. Every path is absolute, and `env` holds the job's own variables only."""

    argv: list[str]
    env: dict[str, str]
    cwd: str
    stdin: str
    stdout: str
    stderr: str


def text_of(job: Attributes, name: str, node: int | None) -> str | None:
    """Return a string attribute as one node of the job sees it, or None if it is undefined."""
    tree = job.get(name.lower())
    value = UNDEFINED if tree is None else evaluate(tree, job)
    if value is UNDEFINED:
        return None
    if not isinstance(value, str):
        raise InputError(f"The job's {name} is not a string")
    return value if node is None else value.replace(NODE_PLACEHOLDER, str(node))


def command_line(job: Attributes, *, node: int | None = None) -> CommandLine:
    """Return how to start `job`, or one node of a parallel job."""

    def text(name: str) -> str | None:
        return text_of(job, name, node)

    def path(name: str) -> str:
        return str(PurePath(cwd, text(name) or os.devnull))

    cwd = text("Iwd") or "/"
    if not text("Cmd"):
        raise InputError("The job has no Cmd")
    arguments, old_arguments = text("Arguments"), text("Args") or ""
    variables, old_variables = text("Environment"), text("Env") or ""
    try:
        argv = split_new_arguments(arguments) if arguments else split_old_arguments(old_arguments)
    except ValueError as error:
        raise InputError(f"The job's arguments cannot be read: {error}") from None
    try:
        env = parse_new_environment(variables) if variables else parse_old_environment(old_variables)
    except ValueError:  # the error would quote the environment, and anyone may read a hold's reason
        raise InputError("The job's environment cannot be read as NAME=value entries") from None
    return CommandLine([path("Cmd"), *argv], env, cwd, path("In"), path("Out"), path("Err"))
