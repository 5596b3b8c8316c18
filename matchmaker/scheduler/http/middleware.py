"""What every request passes before it is routed: the token, and the limits on its body."""

from __future__ import annotations

from pydantic_core import from_json
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from matchmaker.scheduler.http.limits import MAX_BODY
from matchmaker.scheduler.http.tokens import Access, Tokens

# They take a body and change nothing. Any other POST, present or future, needs the full token.
QUESTIONS = frozenset({"/v1/evaluate", "/v1/lint"})


def problem(status: int, detail: str, **headers: str) -> Response:
    printable = detail.encode(errors="backslashreplace").decode()
    return JSONResponse({"detail": printable}, status, headers)


class Gate:
    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self.app, self.tokens = app, tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        if refusal := self._refusal(scope):
            await refusal(scope, receive, send)
            return
        body, more = bytearray(), True
        while more:
            message = await receive()
            if message["type"] != "http.request":
                return
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > MAX_BODY:
                await problem(413, f"a body is limited to {MAX_BODY} bytes")(scope, receive, send)
                return
        try:
            from_json(body or b"{}", allow_inf_nan=False)  # unlike `json`, it has a limit on nesting
        except ValueError as error:
            await problem(400, f"the body is not JSON: {error}")(scope, receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, replay, send)

    def _refusal(self, scope: Scope) -> Response | None:
        scheme, _, offered = Headers(scope=scope).get("authorization", "").partition(" ")
        access = self.tokens.access(offered.strip().encode()) if scheme.lower() == "bearer" else Access.NONE
        if access is Access.NONE:
            detail = "this needs the pool's token, as `Authorization: Bearer TOKEN`"
            return problem(401, detail, **{"WWW-Authenticate": "Bearer"})
        if (
            access is Access.READ
            and scope["method"] not in ("GET", "HEAD")
            and scope["path"] not in QUESTIONS
        ):
            return problem(403, "this token can only read")
        return None
