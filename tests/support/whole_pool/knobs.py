"""The daemons' configuration, before a test adds its own. Policy is left at HTCondor's defaults."""

from matchmaker.bench.peer.knobs import DEFAULT_DOMAIN, LOOPBACK_ONLY
from matchmaker.bench.peer.wire import LOOPBACK

_SWITCHED_OFF = """LOCAL_CONFIG_DIR CONDOR_VIEW_HOST BASE_CGROUP MOUNT_UNDER_SCRATCH JAVA SINGULARITY DOCKER
FILETRANSFER_PLUGINS STARTD_DETECT_GPUS STARTD_CRON_JOBLIST""".split()

COMMON = {
    **LOOPBACK_ONLY,
    **dict.fromkeys(_SWITCHED_OFF, ""),
    "NETWORK_HOSTNAME": f"ap1.{DEFAULT_DOMAIN}",
    "UID_DOMAIN": DEFAULT_DOMAIN,
    "FILESYSTEM_DOMAIN": DEFAULT_DOMAIN,
    "TRUST_UID_DOMAIN": True,
    "ALLOW_ADMINISTRATOR": LOOPBACK,
    "SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION": True,
    "USE_PROCD": False,
    "CONDOR_FSYNC": False,
    "ENABLE_URL_TRANSFERS": False,
    "RUNBENCHMARKS": False,
    "COLLECTOR_QUERY_WORKERS": 0,
    # The collector hears of every change within a second.
    "UPDATE_INTERVAL": 1,
    "UPDATE_OFFSET": 0,
    "SCHEDD_INTERVAL": 1,
    "SCHEDD_MIN_INTERVAL": 0,
    "SCHEDD_INTERVAL_TIMESLICE": 0,
    "NEGOTIATOR_UPDATE_AFTER_CYCLE": True,
    # Only the clock or the test starts a cycle.
    "NEGOTIATOR_INTERVAL": 86400,
    "NEGOTIATOR_MIN_INTERVAL": 0,
    "NEGOTIATOR_CYCLE_DELAY": 0,
    "SUBMIT_SEND_RESCHEDULE": False,
    "SCHEDD_SEND_RESCHEDULE": False,
    "NEGOTIATOR_DEBUG": "D_MATCH D_SUB_SECOND",
    "SCHEDD_DEBUG": "D_MATCH D_SUB_SECOND",
    "STARTD_DEBUG": "D_SUB_SECOND",
    "MAX_DEFAULT_LOG": 0,
    "EVENT_LOG_MAX_SIZE": 0,
    "EVENT_LOG_FORMAT_OPTIONS": "ISO_DATE UTC SUB_SECOND",
}

# One partitionable slot, of a size that does not depend on this computer.
STARTD = {
    "NUM_CPUS": 4,
    "MEMORY": 8192,
    "DISK": 1_000_000,
    "NUM_SLOTS_TYPE_1": 1,
    "SLOT_TYPE_1": "100%",
    "SLOT_TYPE_1_PARTITIONABLE": True,
}

# What a submit file has unless it says otherwise.
JOB = """executable = /bin/sleep
arguments = 900
transfer_executable = false
should_transfer_files = no
request_memory = 128
request_disk = 1024
"""


def invented_gpus(*gpus):
    """Return the lines that give a startd these GPUs, each as "capability/megabytes", such as "8.0/40960".

    Their ids are GPU-a0000000, GPU-a0000001 and so on.
    """
    return (
        f"MACHINE_RESOURCE_INVENTORY_GPUs = /usr/bin/printf {_one_argument(_gpu_report(gpus))}\n"
        "ENVIRONMENT_FOR_AssignedGPUs = CUDA_VISIBLE_DEVICES\n"
    )


def described_gpus(*gpus):
    """Like `invented_gpus`, for our own startd, which runs no inventory command."""
    return "\n".join(["MACHINE_RESOURCE_GPUs @=end", *_gpu_report(gpus), "@end\n"])


def _gpu_report(gpus):
    devices = {f"{number:x}": gpu.split("/") for number, gpu in enumerate(gpus, 0xA0000000)}
    report = ['DetectedGPUs="' + ", ".join(f"GPU-{key}" for key in devices) + '"']
    return report + [
        f'GPU_{k}=[ id="GPU-{k}"; Capability={c}; GlobalMemoryMb={m}; ]' for k, (c, m) in devices.items()
    ]


def _one_argument(lines):
    """Return a format for printf that has no blank or quote, which HTCondor would read itself."""
    return "".join(f"{line}\\n" for line in lines).replace(" ", "\\040").replace('"', "\\042")
