"""The clauses by which condor_submit makes a job require the features of a slot that it will use.

`mentioned` holds the lower-case names in the job's own `Requirements`: for most features,
a user who mentions one is taken to have dealt with it.
"""

from __future__ import annotations

from collections.abc import Iterator, Set
from typing import Final

from matchmaker.scheduler.model import Ad
from matchmaker.scheduler.submit.execution_commands import LOCAL
from matchmaker.scheduler.submit.trial_commands import CRON_ATTRIBUTES

FEATURE_PREFIXES: Final = (
    *(
        "want",
        "dockernetwork",
        "encrypt",
        "dontencrypt",
        "tooldaemon",
        "transferplugins",
        "transfercheckpoint",
    ),
    *("preserve", "when", "cron", "deferraltime", "cuda", "ocu"),
)
"""The lower-case starts of the names of the job's attributes that these clauses depend on."""

_IMAGE_FORMS: Final = {
    "WantDockerImage": "TARGET.HasDockerURL",
    "WantSIF": "TARGET.HasSIF",
    "WantSandboxImage": "TARGET.HasSandboxImage",
}
_NETWORKS_OF_EVERY_DOCKER: Final = ("", "host", "none", "nat")
_ENCRYPTION_LISTS: Final = (
    "EncryptInputFiles",
    "EncryptOutputFiles",
    "DontEncryptInputFiles",
    "DontEncryptOutputFiles",
)
_IS_DUE: Final = (
    "(((time() + ScheddInterval) >= (DeferralTime - DeferralPrepTime))"
    " && (time() < (DeferralTime + DeferralWindow)))"
)


def container_clauses(job: Ad, kind: str) -> Iterator[str]:
    """Yield what a job of the `docker` or `container` universe requires in place of an operating system."""
    if kind == "docker":
        yield "TARGET.HasDocker"
        if job.text("DockerNetworkType") not in _NETWORKS_OF_EVERY_DOCKER:
            yield "StringListMember(My.DockerNetworkType, TARGET.DockerNetworks)"
    else:
        yield "TARGET.HasContainer"
        yield next((clause for form, clause in _IMAGE_FORMS.items() if form in job), "true")


def sandbox_clauses(job: Ad, mentioned: Set[str]) -> Iterator[str]:
    """Yield the clauses that come before the one for the job's files."""
    if "ToolDaemonCmd" in job and "hastdp" not in mentioned:
        yield "TARGET.HasTDP"
    # condor_submit looks for the job's attribute here, and not for the slot's.
    if job.number("EncryptExecuteDirectory") and "encryptexecutedirectory" not in mentioned:
        yield "TARGET.HasEncryptExecuteDirectory"


def transfer_clauses(job: Ad, mentioned: Set[str]) -> Iterator[str]:
    """Yield all that a slot needs in order to transfer the job's files."""
    yield "TARGET.HasJobTransferPlugins" if job.text("TransferPlugins") else "TARGET.HasFileTransfer"
    if any(name in job for name in _ENCRYPTION_LISTS) and "hasperfileencryption" not in mentioned:
        yield "TARGET.HasPerFileEncryption"
    waits_for_success = job.text("WhenToTransferOutput") == "ON_SUCCESS"
    if waits_for_success or "TransferCheckpoint" in job or job.number("PreserveRelativePaths"):
        yield 'versioncmp(split(TARGET.CondorVersion)[1], "8.9.7") >= 0'
    if job.number("RequireCommonFilesTransfer"):
        yield "TARGET.HasCommonFilesTransfer >= 2"
    if "hasfiletransferpluginmethods" not in mentioned:
        for method in filter(None, job.text("WantTransferPluginMethods").split(",")):
            yield f'stringListIMember("{method}", TARGET.HasFileTransferPluginMethods)'


def starter_clauses(job: Ad, mentioned: Set[str], *, asks_for_cuda: bool) -> Iterator[str]:
    """Yield the clauses that come last: for deferral, checkpoints, CUDA and an owned slot."""
    if any(name in job for name in ("DeferralTime", *CRON_ATTRIBUTES)):
        if job.integer("JobUniverse") != LOCAL:
            yield "TARGET.HasJobDeferral"
        yield _IS_DUE
    if job.number("WantFTOnCheckpoint") and "hasselfcheckpointtransfers" not in mentioned:
        yield "TARGET.HasSelfCheckpointTransfers"
    if asks_for_cuda and "CUDAVersion" in job:
        yield "CUDAVersion <= TARGET.CUDAMaxSupportedVersion"
    if job.number("OCUWanted"):
        yield "TARGET.OCU =?= true"
