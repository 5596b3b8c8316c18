"""The application: its routes, its description, and how errors become answers."""

from __future__ import annotations

from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.types import ASGIApp

from classad import ClassAdException
from matchmaker.scheduler.daemon import Figures
from matchmaker.scheduler.errors import NoSuchJob, Refused, StorageError
from matchmaker.scheduler.http import action_routes as acting
from matchmaker.scheduler.http import language_routes as language
from matchmaker.scheduler.http import metrics
from matchmaker.scheduler.http import query_routes as reading
from matchmaker.scheduler.http.connections import Connections
from matchmaker.scheduler.http.middleware import Gate, problem
from matchmaker.scheduler.http.schemas import Problem
from matchmaker.scheduler.http.tokens import Tokens

_PROBLEMS = {
    400: "The body is not JSON.",
    401: "No valid token.",
    403: "The token can only read.",
    404: "No such job.",
    409: "The state of the pool does not allow it.",
    413: "The body is too large.",
    422: "The request cannot be read, or is past a limit.",
    503: "The queue could not be read or written, and nothing was changed.",
}
_STATUSES = (NoSuchJob, 404), (Refused, 409), (StorageError, 503)


async def _refuse(request: Request, error: Exception) -> Response:
    return problem(next((status for kind, status in _STATUSES if isinstance(error, kind)), 422), str(error))


async def _misread(request: Request, error: RequestValidationError) -> Response:
    if isinstance(error.body, bytes):
        return problem(422, "send the body with `Content-Type: application/json`")
    faults = (f"{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}" for fault in error.errors()[:5])
    return problem(422, "; ".join(faults))


def create_app(connections: Connections, tokens: Tokens, figures: Figures) -> ASGIApp:
    responses: dict[int | str, dict[str, Any]] = {
        status: {
            "description": text,
            "content": {"application/json": {"schema": Problem.model_json_schema()}},
        }
        for status, text in _PROBLEMS.items()
    }
    app = FastAPI(
        title="matchmaker",
        version="1",
        docs_url=None,  # those pages load their scripts from elsewhere
        redoc_url=None,
        responses=responses,
        dependencies=[Depends(HTTPBearer(auto_error=False))],  # describes what the gate enforces
        exception_handlers={ClassAdException: _refuse, RequestValidationError: _misread},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.connections, app.state.figures = connections, figures
    for routes in reading, acting, language, metrics:
        app.include_router(routes.router)
    return Gate(app, tokens)
