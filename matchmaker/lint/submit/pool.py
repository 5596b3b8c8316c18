"""The pool to which the linter takes a file to be submitted: its access point's config, and its slots."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Final

from classad import InputError
from matchmaker.config import Config
from matchmaker.lint.context import LintContext, Samples
from matchmaker.lint.instances import listed_daemons
from matchmaker.lint.knob_usage import DAEMONS
from matchmaker.lint.options import Options
from matchmaker.scheduler import Ad
from matchmaker.scheduler.submit import Inspection, SubmitFile, Submitter, inspect_submit_file

if TYPE_CHECKING:
    from matchmaker.explain import Explanation

_OWNER: Final = "user"


class SubmitPool:
    """What the linter has been given besides submit files. With no config, HTCondor's defaults apply."""

    def __init__(self, machines: Sequence[Config], options: Options) -> None:
        access_points = (each for each in machines if "SCHEDD" in listed_daemons(each))
        host = next(access_points, machines[0] if machines else Config(options.version))
        self._config = host if _can_submit_under(host) else Config(options.version)
        self.is_modelled = self._config is host and not host.strings("JOB_TRANSFORM_NAMES")
        """Whether a job would be queued just as condor_submit makes it here."""

        written = LintContext(dict.fromkeys(DAEMONS, host), frozenset(), Samples())
        self.job_attrs, self.added_attrs = written.job_attrs, written.possibly_added_attrs
        self.own_commands = " ".join(written.string_list("EXTENDED_SUBMIT_COMMANDS", "SCHEDD")).lower()
        """The text in which the access point defines further commands."""

        self._snapshot = self._access_point = None
        if slots := options.samples.slots:
            from matchmaker.scheduler.submit import AccessPoint  # these load NumPy
            from matchmaker.snapshot import Snapshot

            self._snapshot = Snapshot(slots, options.samples.jobs or (), config=self._config)
            self._access_point = AccessPoint(self._snapshot)
            self._config = self._access_point.config

    def inspect(self, text: str, file: str, text_of: Callable[[str], str | None]) -> Inspection:
        return inspect_submit_file(text, file, _submitter(str(Path(file).parent), self._config), text_of)

    def explain(self, job: Ad) -> Explanation | None:
        """Return what `why` says of a job if it were submitted now. None if there are no slots to try it on."""
        if self._snapshot is None or self._access_point is None:
            return None
        from matchmaker.explain import why
        from matchmaker.scheduler.submit import with_jobs

        with suppress(InputError):  # a fault in the pool's policy, which other rules report
            user = f"{_OWNER}@{self._access_point.uid_domain}"
            trial = with_jobs(self._snapshot, self._access_point, job, [Ad()], user)
            return why(trial.snapshot, f"{trial.cluster}.0")
        return None


def _submitter(directory: str, config: Config) -> Submitter:
    return Submitter(_OWNER, directory, config, environment={}, is_trial=True)


def _can_submit_under(config: Config) -> bool:
    """Return whether the plainest job can be made. If not, the config is at fault, or is not known well enough."""
    try:
        SubmitFile("executable = job\nqueue").build(1, _submitter(".", config))
    except InputError:
        return False
    return True
