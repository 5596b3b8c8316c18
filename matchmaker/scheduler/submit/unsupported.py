"""The submit commands that HTCondor has and we do not honour, and the attributes that users cannot set.

A trial refuses none of them. It reads those that bear on matching, warns of a few, and passes over the rest.
"""

from __future__ import annotations

from typing import Final

from matchmaker.scheduler.model import RESERVED_ATTRIBUTES
from matchmaker.scheduler.submit.synonyms import SYNONYMS

NO_URLS: Final = "files are only copied within this machine"
NO_MAIL: Final = "no mail is sent"

# Each reason, with the commands that it rules out. A name that ends in `*` stands for all that begin so.
_UNSUPPORTED: Final = {
    NO_URLS: """
        transfer_plugins output_destination checkpoint_destination public_input_files encrypt_input_files
        encrypt_output_files dont_encrypt_input_files dont_encrypt_output_files""",
    "jobs run as plain processes, with no container, virtual machine or JVM": """
        docker_image docker_network_type docker_pull_policy docker_override_entrypoint docker_send_credentials
        container_image container_service_names container_target_dir container_is_common transfer_container
        vm_type vm_memory vm_vcpus vm_disk vm_checkpoint vm_networking vm_networking_type vm_macaddr vm_vnc
        vm_no_output_vm xen_kernel xen_initrd xen_root xen_kernel_params jar_files java_vm_args
        java_vm_arguments java_vm_arguments2""",
    "no credentials are managed": """
        x509userproxy use_x509userproxy delegate_job_gsi_credentials_lifetime use_scitoken use_scitokens
        scitokens_file use_oauth_services send_credential aws_access_key_id_file aws_secret_access_key_file
        aws_region s3_access_key_id_file s3_secret_access_key_file gs_access_key_id_file
        gs_secret_access_key_file""",
    "a job starts as soon as it is matched": """
        deferral_time deferral_window deferral_prep_time cron_minute cron_hour cron_day_of_month cron_month
        cron_day_of_week cron_window cron_prep_time next_job_start_delay""",
    "every job is queued at once; concurrency_limits caps how many run": """
        max_materialize max_idle materialize_max_idle""",
    "the only cloud is EC2": "gce_* azure_* arc_* cloud_label_* boinc_*",
    "an EC2 job makes one on-demand instance, and nothing beside it": """
        ec2_keypair_file ec2_key_pair_file ec2_elastic_ip ec2_ebs_volumes ec2_block_device_mapping ec2_spot_price
        ec2_parameter_*""",
    "text from a submit file never becomes an option of qsub or sbatch": "batch_extra_submit_args",
    "the job event log has one format and fixed contents": """
        log_xml dagman_log job_ad_information_attrs ulog_execute_attrs submit_event_notes
        submit_event_user_notes""",
    "write `arguments` and `environment`, in double quotes for the new syntax": "arguments2 environment2",
    "": """
        output_directory encrypt_execute_directory remote_initialdir copy_to_spool manifest manifest_dir
        skip_if_dataflow mount_under_scratch file_remaps buffer_files buffer_size buffer_block_size fetch_files
        compress_files append_files local_files transfer_common_input on_evict_checks noop_job
        noop_job_exit_code noop_job_exit_signal job_machine_attrs job_machine_attrs_history_length
        match_list_length want_io_proxy want_job_networking want_graceful_removal coresize core_size
        stack_size primary_unix_group load_profile rootdir cuda_version tool_daemon_* suspend_job_at_exec
        parallel_script_shadow parallel_script_starter interactive_args interactive_executable starter_debug
        starter_log email_attributes shell remove_kill_sig hold_kill_sig gpus_minimum_runtime
        run_as_owner""",
}
_REASONS: Final = {name: reason for reason, names in _UNSUPPORTED.items() for name in names.split()}
_WILDCARDS: Final = tuple(name for name in _REASONS if name.endswith("*"))
# The attributes by which a job would wait for a slot with a feature that ours lack.
_FEATURE_ATTRIBUTES: Final = frozenset(
    """deferraltime cronminute cronhour crondayofmonth cronmonth crondayofweek tooldaemoncmd transferplugins
    encryptinputfiles encryptoutputfiles dontencryptinputfiles dontencryptoutputfiles""".split()
)
# What a job runs as well without. These are accepted, with a warning that gives the reason.
_WITHOUT_EFFECT: Final = {
    NO_MAIL: "notify_user",
    "jobs are grouped only by batch_name": "batch_id jobset",
    "there is no DAGMan": "dag_node_name dagman_job_id",
    "the job event log has fixed contents": "submit_event_notes_attrs",
    "both syntaxes are always allowed": "allow_arguments_v1 allow_environment_v1",
    "no credentials are managed": "rendezvousdir",
    "a job's use of the disk is not measured": "retry_request_disk",
}
_WHY_NO_EFFECT: Final = {name: reason for reason, names in _WITHOUT_EFFECT.items() for name in names.split()}
_COMMAND_OF: Final = {synonym: name for name, synonym in SYNONYMS.items()}
# What may bear on matching, and is not modelled even in a trial.
_DOUBTS: Final = {
    "x509userproxy use_x509userproxy": "names a proxy: we do not know its subject or VO, which slots may ask for",
    "on_evict_checks": "changes the job after a run: we do not know whether it would then match",
    "transfer_common_input": "is not modelled: we do not know what common files require of a slot",
    "noop_job": "is not modelled: we do not know whether the jobs need a slot at all",
    "wantparallelscheduling my.wantparallelscheduling": (
        "is not modelled: we do not know where the dedicated scheduler would put the jobs"
    ),
}
_DOUBT_OF: Final = {name: cause for names, cause in _DOUBTS.items() for name in names.split()}


def is_unsupported(name: str) -> bool:
    """Whether a lower-case name is a command that our scheduler refuses, unless it turns its feature off."""
    return _as_listed(name) in _REASONS


def no_effect(name: str) -> str | None:
    """Say why our scheduler does not act on a command that it accepts. None for any other name."""
    return _WHY_NO_EFFECT.get(name)


def unhonoured_commands() -> set[str]:
    """Return the commands that this module lists by their full names."""
    return {*_REASONS, *_WHY_NO_EFFECT}.difference(_WILDCARDS)


def is_htcondor_command(name: str) -> bool:
    """Whether a lower-case name that our scheduler does not honour is a command to condor_submit."""
    is_listed = is_unsupported(name) or name in _WHY_NO_EFFECT or name in _DOUBT_OF
    return is_listed or name.startswith("ec2_") or name.endswith("_container_port") or "_oauth_" in name


def doubt(name: str, value: str) -> str | None:
    """Say what a trial does not know about `name = value`, in words that follow the name."""
    return None if value.lower() in ("", "false") else _DOUBT_OF.get(name)


def _as_listed(name: str) -> str:
    return next(
        (wildcard for wildcard in _WILDCARDS if name.startswith(wildcard[:-1])), _COMMAND_OF.get(name, name)
    )


def refusal(command: str, value: str) -> str | None:
    """Say why `command = value` cannot be honoured. None if it can, or if it is only a macro."""
    name = command.lower()
    if name.startswith("my."):
        attribute = command[len("my.") :]
        if not attribute.isidentifier():
            return f"{attribute} is no name for an attribute"
        if attribute.lower() in RESERVED_ATTRIBUTES:
            return f"{attribute} belongs to the queue, and a submit file cannot set it"
        if attribute.lower() in _FEATURE_ATTRIBUTES:
            return f"{attribute} is not supported: it asks for a feature that no slot here has"
        return None
    listed = _as_listed(name)
    if listed not in _REASONS or is_harmless(name, value):
        return None
    return f"{command} is not supported" + (f": {_REASONS[listed]}" if _REASONS[listed] else "")


def is_harmless(name: str, value: str) -> bool:
    """Whether a command that we do not read asks only for what happens anyway, such as a feature being off."""
    return name in _REASONS and value.lower() in ("", "false") and name != "want_job_networking"
