"""The HTTP API. `RemotePool` needs only the standard library; `server` needs the `server` extra."""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from matchmaker.scheduler.http.client import RemotePool, ServerError

if TYPE_CHECKING:
    from matchmaker.scheduler.http.server import serving
else:
    __getattr__ = lazy_exports(__name__, {"server": "serving"})

__all__ = ["RemotePool", "ServerError", "serving"]
