"""The HTTP API. `RemotePool` needs only the standard library; `server` needs the `server` extra."""

from matchmaker.scheduler.http.client import RemotePool, ServerError

__all__ = ["RemotePool", "ServerError"]
