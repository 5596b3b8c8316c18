"""The ad of the jobs in a `[[jobs]]` table. They ask for resources as a submit file would."""

from __future__ import annotations

import re
from typing import Final

from classad import InputError
from classad.ads import ClassAd
from classad.model import Expr, names_in
from classad.syntax import parse, unparse
from matchmaker.config import TomlTable
from matchmaker.scheduler import Ad
from matchmaker.scheduler.submit import SubmitFile, Submitter, resource_clauses
from matchmaker.simulator.workloads.workload import with_job_defaults

_MAX_COUNT: Final = 1_000_000
_VERSION: Final = r"[0-9]{1,9}(\.[0-9]{1,9})?"
_GPU_VERSIONS: Final = ("gpus_minimum_capability", "gpus_maximum_capability", "gpus_minimum_runtime")
_GPU_COMMANDS: Final = ("require_gpus", "gpus_minimum_memory", *_GPU_VERSIONS)
_RESOURCES: Final = ("cpus", "memory", "disk", "gpus")

JOB_KEYS: Final = [
    *("user", "group", "attributes", "expressions"),
    *_RESOURCES,
    *(f"request_{name}" for name in _RESOURCES),
    *_GPU_COMMANDS,
]


def job_ad(table: TomlTable) -> ClassAd:
    user, group = (
        table.text(key, r"[^\s@]{1,200}", "a name in quotes, with no blank and no @")
        for key in ("user", "group")
    )
    ad = ClassAd({"Owner": user})
    if group:
        ad.update({"AcctGroup": group, "AccountingGroup": f"{group}.{user}"})
    ad["RequestCpus"] = table.count(_request_key(table, "cpus"), default=1, least=1, most=_MAX_COUNT)
    for name, unit in (("Memory", "M"), ("Disk", "K")):
        if (key := _request_key(table, name.lower())) in table:
            ad[f"Request{name}"] = table.size(key, unit)
    ad.update(_gpu_attributes(table))
    ad.update(own := table.ad())
    requirements = next((tree for name, tree in own.items() if name.lower() == "requirements"), None)
    ad["Requirements"] = _requirements(
        with_job_defaults(ad), requirements, asks_for_disk=_request_key(table, "disk") in table
    )
    return ad


def _request_key(table: TomlTable, resource: str) -> str:
    """Return `request_cpus` if the table has that, and else `cpus`."""
    key = f"request_{resource}"
    if key in table and resource in table:
        raise table.error(key, f"is the same as `{resource}`; give only one")
    return key if key in table else resource


def _gpu_attributes(table: TomlTable) -> dict[str, Expr]:
    """Have the reader of submit files turn the GPU commands into attributes, once their values are checked."""
    given = [key for key in _GPU_COMMANDS if key in table]
    if not (count := table.count(_request_key(table, "gpus"), default=0, least=0, most=_MAX_COUNT)):
        if given:
            raise table.error(given[0], "does nothing without `gpus`")
        return {}
    lines = [
        "executable = job",
        f"request_gpus = {count}",
        *(f"{key} = {_gpu_value(table, key)}" for key in given),
    ]
    try:
        ad, _ = SubmitFile("\n".join([*lines, "queue"])).build(1, Submitter("user", "/", is_trial=True))
    except InputError as error:
        raise table.refusal(error.cause) from None
    return {name: tree for name, tree in ad.spelled_trees() if "gpus" in name.lower()}


def _gpu_value(table: TomlTable, key: str) -> str:
    if key == "require_gpus":
        return unparse(table.expression(key), old=True, exact=True).replace("$", "$(DOLLAR)")
    if key == "gpus_minimum_memory":
        return str(table.size(key, "M"))
    if not re.fullmatch(_VERSION, text := str(table.values[key])):
        raise table.error(key, f"must be a version such as 8.0, not {text[:40]!r}")
    return text


def _requirements(job: ClassAd, own: Expr | None, *, asks_for_disk: bool) -> Expr:
    """As condor_submit would, keep the job off machines that lack what it requests."""
    requests = Ad.from_trees(job.spelled_trees())
    if not asks_for_disk:  # slot ads that are written by hand often have no Disk
        requests.set(RequestDisk=0)
    mentioned = names_in(own) if own else set()
    clauses = [f"({unparse(own, exact=True)})"] if own else []
    clauses += [] if "cpus" in mentioned else ["TARGET.Cpus >= RequestCpus"]
    return parse(" && ".join([*clauses, *resource_clauses(requests, {"cpus", *mentioned})]))
