"""The second names that condor_submit has for commands. Most are those of the attributes that they set."""

from __future__ import annotations

from typing import Final

SYNONYMS: Final = {
    "checkpoint_exit_code": "successcheckpointexitcode",
    "container_image": "containerimage",
    "deferral_time": "deferraltime",
    "disk_usage": "diskusage",
    "docker_image": "dockerimage",
    "erase_output_and_error_on_restart": "eraseoutputanderroronrestart",
    "executable": "cmd",
    "grid_resource": "gridresource",
    "initialdir": "job_iwd",
    "machine_count": "machinecount",
    "max_transfer_input_mb": "maxtransferinputmb",
    "max_transfer_output_mb": "maxtransferoutputmb",
    "node_count": "nodecount",
    "on_exit_remove": "onexitremove",
    "preserve_relative_paths": "preserverelativepaths",
    "rank": "preferences",
    "require_gpus": "requiregpus",
    "should_transfer_files": "shouldtransferfiles",
    "stream_error": "streamerr",
    "stream_input": "streamin",
    "stream_output": "streamout",
    "transfer_checkpoint_files": "transfercheckpoint",
    "transfer_error": "transfererr",
    "transfer_executable": "transferexecutable",
    "transfer_input": "transferin",
    "transfer_input_files": "transferinputfiles",
    "transfer_output": "transferout",
    "transfer_output_files": "transferoutputfiles",
    "transfer_output_remaps": "transferoutputremaps",
    "universe": "jobuniverse",
    "when_to_transfer_output": "whentotransferoutput",
}
