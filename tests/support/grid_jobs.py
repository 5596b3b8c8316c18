"""A real daemon beside a remote system, and conditions on its grid jobs."""

from tests.support.served import served

CONFIG = "GRID_POLL_INTERVAL = 0.3\nGRID_ACCOUNTING_TIMEOUT = 10\n"


def daemon_beside(remote, home, config="", **options):
    return served(home, CONFIG + remote.config + config, **remote.environment, **options)


def has_status(wanted):
    return lambda job: job.status is wanted


def is_gone(job):
    return job.gone


def is_live(job):
    return job.text("GridStage") == "Live"


def remote_id(job):
    return job.text("GridJobId").split()[-1]
