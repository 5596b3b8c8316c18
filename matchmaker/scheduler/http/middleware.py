"""The checks that every request passes before it is routed: first its token, then its body."""

from __future__ import annotations

from collections.abc import Mapping

from pydantic_core import from_json
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from matchmaker.scheduler.http.limits import MAX_BODY_BYTES, RETRY_AFTER_SECONDS
from matchmaker.scheduler.http.tokens import Access, Tokens

# These take a body but change nothing. Any other POST, present or future, needs the write token.
LANGUAGE_PATHS = frozenset({"/v1/evaluate", "/v1/lint"})


def only_reads(scope: Scope) -> bool:
    return scope["method"] in ("GET", "HEAD") or scope["path"] in LANGUAGE_PATHS


def error_response(status: int, detail: str, headers: Mapping[str, str] = {}) -> Response:
    """Return the API's error body, with any part of `detail` that is not valid Unicode escaped."""
    printable = detail.encode(errors="backslashreplace").decode()
    advice = {"Retry-After": str(RETRY_AFTER_SECONDS)} if status == 503 else {}
    return JSONResponse({"detail": printable}, status, {**headers, **advice})


class TokenMiddleware:
    """Passes on only the HTTP requests whose bearer token allows them, with `access` in their state."""

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self.app = app
        self.tokens = tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        handler = self._refusal(scope) or self.app
        await handler(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        """Return the 401, 403 or 503 that the request has earned, or None if it may go on."""
        scheme, _, offered = Headers(scope=scope).get("authorization", "").partition(" ")
        access = self.tokens.access(offered.strip().encode()) if scheme.lower() == "bearer" else Access.NONE
        scope["state"]["access"] = access
        if not scope["state"]["connection"].admit(access):
            return error_response(503, "this token has too many connections open", {"Connection": "close"})
        if access is Access.NONE:
            detail = "this needs the pool's token, as `Authorization: Bearer TOKEN`"
            return error_response(401, detail, {"WWW-Authenticate": "Bearer"})
        if access is Access.READ and not only_reads(scope):
            return error_response(403, "this token can only read")
        return None


class JsonBodyMiddleware:
    """Reads the whole body, and passes the request on only if that is empty, or JSON within the limits."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body, more_body = bytearray(), True
        while more_body:
            message = await receive()
            if message["type"] != "http.request":  # the client has gone
                return
            body += message.get("body", b"")
            more_body = message.get("more_body", False)
            if len(body) > MAX_BODY_BYTES:
                await error_response(413, f"a body is limited to {MAX_BODY_BYTES} bytes")(
                    scope, receive, send
                )
                return
        try:
            from_json(body or b"{}", allow_inf_nan=False)  # unlike `json`, it has a limit on nesting
        except ValueError as error:
            await error_response(400, f"the body is not JSON: {error}")(scope, receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]
        del body, message  # or a request that waits would hold its body twice

        async def replay_body() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, replay_body, send)
