"""EC2 as a back end. The job is the instance."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, Final, Self, TypeAlias

from matchmaker.config import Config
from matchmaker.scheduler.grid.backend import Full, Outcome, RemoteState, Sighting, Unreachable
from matchmaker.scheduler.grid.ec2_client import Ec2Client, Ec2Refusal
from matchmaker.scheduler.grid.ec2_request import Instance
from matchmaker.scheduler.model import Clock, Exit, SteadyClock

_Description: TypeAlias = dict[str, Any]

NAME_TAG: Final = "matchmaker:job"
_PAGE_SIZE: Final = 1000
_MAX_FILTER_VALUES: Final = 200
_STATES: Final = {
    "pending": RemoteState.QUEUED,
    "running": RemoteState.RUNNING,
    "stopping": RemoteState.ENDING,
    "shutting-down": RemoteState.ENDING,
    "stopped": RemoteState.STOPPED,
    "terminated": RemoteState.ENDED,
}
_NORMAL_ENDS: Final = ("", "Client.InstanceInitiatedShutdown", "Client.UserInitiatedShutdown")


class Ec2:
    """The `Backend` for one URL and one pair of keys.

    An instance cannot be created on hold. Its name is the client token, so EC2 makes only one however often it is
    asked, and also a tag, by which a survey finds it. A new one may go unlisted for `listing_delay` seconds.
    """

    def __init__(self, client: Ec2Client, listing_delay: float, clock: Clock) -> None:
        self._client, self._listing_delay, self._clock = client, listing_delay, clock
        self._listed: dict[str, _Description] = {}  # by id, as of the last survey
        self._due: dict[str, float] = {}  # by name, the time by which its instance is listed if there is one
        self._inherited_due = clock.now + listing_delay  # for what the last daemon may have created

    @classmethod
    def from_config(cls, config: Config, url: str, key_id_file: str, secret_file: str) -> Self:
        client = Ec2Client(url, key_id_file, secret_file, config.number("GRID_CALL_TIMEOUT"))
        return cls(client, config.number("EC2_LISTING_DELAY"), SteadyClock())

    def survey(self, names: Mapping[str, str]) -> list[Sighting]:
        began = self._clock.now
        listed = {each["InstanceId"]: each for each in self._describe("tag-key", [NAME_TAG])}
        # Somebody may have taken an instance's tag, or changed it.
        name_of = {remote_id: name for name, remote_id in names.items() if remote_id}
        missing = sorted(name_of.keys() - listed.keys())
        for first in range(0, len(missing), _MAX_FILTER_VALUES):
            ids = missing[first : first + _MAX_FILTER_VALUES]
            listed |= {each["InstanceId"]: each for each in self._describe("instance-id", ids)}
        self._listed = listed
        seen = [
            _sighting(each, name_of.get(remote_id) or _tag_of(each)) for remote_id, each in listed.items()
        ]
        seen_names = {each.name for each in seen}
        self._due = {
            name: -math.inf if name in seen_names else self._due.get(name, self._inherited_due)
            for name in names
        }
        return seen + [
            Sighting("", name, RemoteState.UNLISTED) for name, due in self._due.items() if began < due
        ]

    def _describe(self, key: str, values: list[str]) -> Iterator[_Description]:
        """Yield the instances that pass a filter. A page may be empty though others follow it."""
        query: dict[str, Any] = {"Filters": [{"Name": key, "Values": values}], "MaxResults": _PAGE_SIZE}
        while True:
            page = self._client.call("describe_instances", **query)
            if "Reservations" not in page:
                raise Unreachable("the answer is no list of instances")
            for reservation in page["Reservations"]:
                yield from reservation.get("Instances", ())
            if not page.get("NextToken"):
                return
            query["NextToken"] = page["NextToken"]

    def create(self, name: str, request: Instance) -> str:
        tags = [{"Key": key, "Value": value} for key, value in {**request.tags, NAME_TAG: name}.items()]
        try:
            answer = self._client.call(
                "run_instances",
                **request.parameters,
                **({"UserData": request.user_data} if request.user_data else {}),
                MinCount=1,
                MaxCount=1,
                ClientToken=name,
                TagSpecifications=[{"ResourceType": "instance", "Tags": tags}],
                InstanceInitiatedShutdownBehavior="terminate",  # it then costs nothing, even if no daemon runs
            )
        except Unreachable:
            self._expect(name)
            raise
        except Ec2Refusal as error:
            # The job was edited after a call that did succeed.
            if error.code == "IdempotentParameterMismatch":
                self._expect(name)
                raise Full(f"its instance exists, and is not listed yet ({error.code})") from None
            raise
        self._expect(name)
        if not answer.get("Instances"):
            raise Unreachable("the answer names no instance")
        return str(answer["Instances"][0]["InstanceId"])

    def _expect(self, name: str) -> None:
        self._due[name] = self._clock.now + self._listing_delay

    def launch(self, remote_id: str) -> None:
        """Do nothing, since an instance starts as it is created."""

    def cancel(self, remote_id: str) -> None:
        try:
            self._client.call("terminate_instances", InstanceIds=[remote_id])
        except Ec2Refusal as error:
            if error.code != "InvalidInstanceID.NotFound":
                raise

    def outcome(self, name: str, remote_id: str) -> Outcome | None:
        if (instance := self._listed.get(remote_id)) is None:
            return None
        fault, launched = _fault_of(instance), instance.get("LaunchTime")
        return Outcome(
            None if fault else Exit(0),
            _host_of(instance),
            launched and launched.timestamp(),
            _end_of(instance),
            fault,
        )


def _tag_of(instance: _Description) -> str:
    return next((tag.get("Value", "") for tag in instance.get("Tags", ()) if tag["Key"] == NAME_TAG), "")


def _sighting(instance: _Description, name: str) -> Sighting:
    remote_id, state_name = instance["InstanceId"], instance["State"]["Name"]
    state, fault = _STATES.get(state_name, RemoteState.QUEUED), _fault_of(instance)
    has_failed = state is RemoteState.STOPPED and fault
    attributes = {
        "EC2InstanceName": remote_id,
        "EC2RemoteVirtualMachineName": instance.get("PublicDnsName", ""),
    }
    return Sighting(
        remote_id,
        name,
        RemoteState.FAILED if has_failed else state,
        _host_of(instance),
        error=fault if has_failed else "",
        reason="" if state is RemoteState.RUNNING else ": ".join(filter(None, (state_name, fault))),
        attributes={key: value for key, value in attributes.items() if value},
        is_billed=True,
    )


def _fault_of(instance: _Description) -> str:
    """Return why EC2 itself has stopped an instance, or nothing if its owner or its own system did."""
    reason = instance.get("StateReason", {})
    return "" if reason.get("Code", "") in _NORMAL_ENDS else str(reason.get("Message") or reason["Code"])


def _host_of(instance: _Description) -> str:
    return str(instance.get("PublicDnsName") or instance.get("PrivateDnsName") or instance["InstanceId"])


def _end_of(instance: _Description) -> float | None:
    """Read the time in a remark such as `User initiated (2026-01-05 12:00:00 GMT)`."""
    found = re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", instance.get("StateTransitionReason", ""))
    return datetime.fromisoformat(found[0]).replace(tzinfo=UTC).timestamp() if found else None
