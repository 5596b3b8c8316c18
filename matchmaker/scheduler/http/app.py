"""The ASGI application: the routes, their OpenAPI description, and the HTTP status of each kind of error."""

from __future__ import annotations

from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer

from classad import ClassAdException
from matchmaker.scheduler.http import action_routes, language_routes, metrics, query_routes
from matchmaker.scheduler.http.errors import OUTCOME_UNKNOWN, status_of
from matchmaker.scheduler.http.middleware import error_response
from matchmaker.scheduler.http.schemas import ErrorBody

_ERROR_DESCRIPTIONS = {
    400: "The body is not JSON.",
    401: "No valid token.",
    403: "The token can only read.",
    404: "No such job.",
    409: "The state of the pool does not allow it.",
    413: "The body is too large.",
    422: "The request cannot be read, or is past a limit.",
    503: "The server is busy, or the queue could not be read or written. Nothing was changed.",
    OUTCOME_UNKNOWN: "A submission or an action was stopped. It was carried out wholly or not at all.",
}
_MAX_FAULTS_SHOWN = 5


def create_api() -> FastAPI:
    """Return the routes and their description. They check no token, and find the pool through `request.state`."""
    error_content = {"application/json": {"schema": ErrorBody.model_json_schema()}}
    error_responses: dict[int | str, dict[str, Any]] = {
        status: {"description": text, "content": error_content}
        for status, text in _ERROR_DESCRIPTIONS.items()
    }
    api = FastAPI(
        title="matchmaker",
        version="1",
        docs_url=None,  # those pages load their scripts from elsewhere
        redoc_url=None,
        responses=error_responses,
        dependencies=[Depends(HTTPBearer(auto_error=False))],  # only describes what TokenMiddleware enforces
        exception_handlers={ClassAdException: _handle_error, RequestValidationError: _handle_invalid_request},
        generate_unique_id_function=lambda route: (
            route.name
        ),  # so renaming a route's function changes the API
    )
    for module in query_routes, action_routes, language_routes, metrics:
        api.include_router(module.router)
    return api


async def _handle_error(request: Request, error: Exception) -> Response:
    return error_response(status_of(error), str(error))


async def _handle_invalid_request(request: Request, error: RequestValidationError) -> Response:
    """Say which fields do not fit the route's schema."""
    if isinstance(error.body, bytes):  # FastAPI left it unparsed
        return error_response(422, "send the body with `Content-Type: application/json`")
    faults = error.errors()[:_MAX_FAULTS_SHOWN]
    messages = (f"{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}" for fault in faults)
    return error_response(422, "; ".join(messages))
