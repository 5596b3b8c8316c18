"""The pool's HTTP API: a client that needs only the standard library, and a server that needs the `server` extra.

`client` has `RemotePool`, which stands in for a `Pool`. On the server a request passes `middleware` (token and
body limits), is parsed into one of the `schemas`, and is handled by one of the `*_routes` modules. `app` puts
these together, and `server` runs them in a thread of the daemon.
"""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from matchmaker.scheduler.http.client import RemotePool, ServerError
from matchmaker.scheduler.http.tokens import parse_token, read_token

if TYPE_CHECKING:
    from matchmaker.scheduler.http.server import serve_api
else:
    __getattr__ = lazy_exports(__name__, {"server": "serve_api"})

__all__ = ["RemotePool", "ServerError", "parse_token", "read_token", "serve_api"]
