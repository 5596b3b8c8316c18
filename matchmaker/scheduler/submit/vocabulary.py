"""Every name that condor_submit takes for a command. Any other is only a macro."""

from __future__ import annotations

import re
from typing import Final

from matchmaker.scheduler.submit.plain_commands import PLAIN_COMMANDS
from matchmaker.scheduler.submit.synonyms import SYNONYMS
from matchmaker.scheduler.submit.unsupported import is_htcondor_command, unhonoured_commands

_READ_BY_RULES: Final = """accounting_group accounting_group_user arguments concurrency_limits
    concurrency_limits_expr env environment error getenv gpus_maximum_capability gpus_minimum_capability
    gpus_minimum_memory hold image_size initial_dir input job_lease_duration kill_sig log max_retries nice_user
    notification output prio priority project_name request_cpus request_disk request_gpus request_memory
    requirements retry_request_memory retry_request_memory_increase retry_request_memory_max retry_until
    skip_filechecks stderr stdin stdout success_exit_code""".split()
_NEVER_READ_HERE: Final = (
    "exit_requirements get_env memory_usage rendezvousdirectory tasks_per_job want_ads".split()
)
# Most commands may also be written as the attributes that they set.
_ATTRIBUTE_SPELLINGS: Final = frozenset(
    """accountinggroup acctgroupuser appendfiles args batchextrasubmitargs bufferblocksize bufferfiles buffersize
    checkpointdestination commoninputfiles compressfiles concurrencylimits containeriscommon
    containerservicenames containertargetdir crondayofmonth crondayofweek cronhour cronminute cronmonth
    cronpreptime cronwindow cudaversion dagmanjobid dagmannodeslog deferralpreptime deferralwindow
    delegatejobgsicredentialslifetime dockeroverrideentrypoint dockerpullpolicy dockersendcredentials
    emailattributes err fetchfiles fileremaps gpusmaxcapability gpusmincapability gpusminmemory gpusminruntime
    holdkillsig imagesize in isnoopjob iwd jarfiles javavmargs jobadinformationattrs jobbatchid jobleaseduration
    jobmachineattrs jobmachineattrshistorylength jobmaterializelimit jobmaterializemaxidle jobmaxretries
    jobnotification jobprio jobsetname jobstarterdebug jobstarterlog jobsuccessexitcode killsig
    lastmatchlistlength loadprofile localfiles manifestdesired manifestdir memoryusage mountunderscratch
    nextjobstartdelay niceuser noopjobexitcode noopjobexitsignal notifyuser out outputdirectory
    parallelscriptshadow parallelscriptstarter primaryunixgroup projectname publicinputfiles remoteiwd
    removekillsig requestcpus requestdisk requestgpus requestmemory scitokensfile skipifdataflow stacksize
    submiteventnotes submiteventnotesattrs submiteventusernotes suspendjobatexec transferinput transferoutput
    transformonevict useoauthservices userlog userlogexecuteeventattrs userlogusexml wantgracefulremoval
    wantnametag awsregion""".split()
).union(SYNONYMS.values(), map(str.lower, PLAIN_COMMANDS.values()))
_FAMILIES: Final = re.compile(
    r"(request_|require_|remote_|transform_body_|jobvm|tooldaemon|ec2|gce|azure|cloudlabel|submit_?(warn|fail|allow|match))"
    r"\w+|arc(application|datastaging|resources|rte)"
)

COMMANDS: Final = tuple(
    sorted(
        {*_READ_BY_RULES, *_NEVER_READ_HERE, *SYNONYMS, *PLAIN_COMMANDS, *unhonoured_commands()}
        - _ATTRIBUTE_SPELLINGS
    )
)
"""The commands, as the manual spells them, but for families such as `request_<resource>`."""
_NAMES: Final = _ATTRIBUTE_SPELLINGS.union(COMMANDS)


def is_command(name: str) -> bool:
    """Whether some release of condor_submit reads a lower-case name as a command."""
    return name in _NAMES or bool(_FAMILIES.fullmatch(name)) or is_htcondor_command(name)
