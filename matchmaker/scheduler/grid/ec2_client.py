"""Calls to one EC2 endpoint, with the keys in two files and no others. This needs the `ec2` extra."""

from __future__ import annotations

import base64
import os
import random
import re
import time
from typing import Any, Final
from urllib.parse import urlsplit

from classad import ClassAdException
from classad._support import import_extra
from matchmaker.scheduler.grid.backend import Denied, Full, Rejected, RemoteError, Unreachable
from matchmaker.scheduler.grid.commands import one_line
from matchmaker.scheduler.grid.ec2_request import read_start_of

# From the error codes in EC2's API reference.
_THROTTLED: Final = (
    "RequestLimitExceeded",
    "Throttling",
    "ThrottlingException",
    "RequestResourceCountExceeded",
)
_NO_ROOM: Final = re.compile(r"Insufficient\w*(Capacity|Subnet)\w*|(Instance|Vcpu)LimitExceeded")
_DENIED: Final = re.compile(
    r"AuthFailure|UnauthorizedOperation|InvalidClientTokenId|SignatureDoesNotMatch|OptInRequired|Blocked"
)
_THROTTLE_PAUSES: Final = (0.5, 1, 2, 4)  # seconds
_REGION: Final = re.compile(r"\.([a-z]{2,4}(?:-[a-z]+)+-\d+)\.")
_DEFAULT_REGION: Final = "us-east-1"  # as in HTCondor
_MAX_KEY_LENGTH: Final = 256


class Ec2Refusal(Rejected):
    """A request was refused, with one of EC2's error codes, or none if it could not be sent."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


class Ec2Client:
    """Reads the key files for each call, so that keys can be replaced. No error that it raises holds a secret."""

    def __init__(self, url: str, key_id_file: str, secret_file: str, timeout: float) -> None:
        self._url, self._key_files, self._timeout = url, (key_id_file, secret_file), timeout
        self._keys: tuple[str, ...] = ()
        self._client: Any = None

    def call(self, operation: str, **parameters: Any) -> dict[str, Any]:
        """Make a request, or raise a `RemoteError`. It is repeated only if it was throttled, and so had no effect."""
        if (keys := tuple(map(_read_key, self._key_files))) != self._keys:
            self._client, self._keys = _new_client(self._url, self._timeout, *keys), keys
        pauses = iter(_THROTTLE_PAUSES)
        while True:
            try:
                return dict(getattr(self._client, operation)(**parameters))
            except Exception as error:  # botocore lets through those of its HTTP and XML libraries
                if _code_of(error) not in _THROTTLED or (pause := next(pauses, None)) is None:
                    raise self._translated(error, parameters.get("UserData", b"")) from None
                time.sleep(pause * random.uniform(0.5, 1))

    def _translated(self, error: Exception, user_data: bytes) -> RemoteError:
        from botocore.exceptions import ClientError, ParamValidationError
        from botocore.parsers import ResponseParserError

        code, text = _code_of(error), str(error)
        if isinstance(error, ClientError):
            text = f"{code}: {error.response['Error'].get('Message', '')}"
        elif isinstance(error, ResponseParserError):  # it quotes the answer, which may quote the request
            text = "the answer is not EC2's"
        for secret in filter(
            None, (*self._keys, base64.b64encode(user_data).decode(), os.fsdecode(user_data))
        ):
            text = text.replace(secret, "...")
        message = one_line(text)
        if code in _THROTTLED or _NO_ROOM.fullmatch(code):
            return Full(message)
        if _DENIED.fullmatch(code):
            return Denied(message)
        is_refusal = (
            isinstance(error, ClientError)
            and error.response["ResponseMetadata"].get("HTTPStatusCode", 500) < 500
        )
        # A number for a code comes from something that stands before EC2, such as a gateway.
        if isinstance(error, ParamValidationError | UnicodeEncodeError) or (
            is_refusal and code[:1].isalpha() and code != "RequestExpired"
        ):
            return Ec2Refusal(message, code)
        return Unreachable(message)


def _code_of(error: Exception) -> str:
    return str((getattr(error, "response", None) or {}).get("Error", {}).get("Code") or "")


def _read_key(path: str) -> str:
    try:
        key = read_start_of(path, 4 * _MAX_KEY_LENGTH).decode("utf-8-sig", "replace").strip()
    except OSError as error:
        raise Denied(f"cannot read the key file {path}: {error.strerror}") from None
    if not re.fullmatch(rf"[!-~]{{1,{_MAX_KEY_LENGTH}}}", key):
        raise Denied(f"the key file {path} must hold one key, in ASCII, and nothing else")
    return key


def region_of(url: str) -> str:
    region = _REGION.search(urlsplit(url).hostname or "")
    return region[1] if region else _DEFAULT_REGION


def _new_client(url: str, timeout: float, key_id: str, secret: str) -> Any:
    """Make a client that heeds no profile, proxy or `AWS_*` variable, but for `AWS_CA_BUNDLE`."""
    try:
        boto3 = import_extra("boto3", extra="ec2")
    except ClassAdException as error:
        raise Denied(str(error)) from None
    from botocore.config import Config
    from botocore.configprovider import BOTOCORE_DEFAUT_SESSION_VARIABLES as SETTINGS
    from botocore.session import Session

    defaults = {
        name: (None, None, default, None)
        for name, (_, _, default, _) in SETTINGS.items()
        if name != "ca_bundle"
    }
    defaults |= dict.fromkeys(("config_file", "credentials_file"), (None, None, os.devnull, None))
    session = boto3.Session(key_id, secret, region_name=region_of(url), botocore_session=Session(defaults))
    config = Config(
        connect_timeout=timeout, read_timeout=timeout, proxies={}, retries={"total_max_attempts": 1}
    )
    return session.client("ec2", endpoint_url=url, config=config)
