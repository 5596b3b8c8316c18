"""The pool's HTTP API: a client that needs only the standard library, and a server that needs the `server` extra.

`client` has `RemotePool`, which stands in for a `Pool`. The daemon runs only `server`, which listens and keeps
`server_process` running. There a request arrives on one of the `connections`, passes `middleware` (token and body
limits), and goes through `dispatcher` to a `worker` process. That runs `app`, which parses the request into one of
the `schemas` and has one of the `*_routes` modules handle it.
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
