"""The status and body that each kind of error gets."""

import math
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from fairlib.apps.guard import refusal
from fairlib.apps.runs import TooManyRunsError
from fairlib.apps.view import error_text
from fairlib.core.errors import (
    ApproverNotAllowedError,
    FairlibError,
    InputError,
    NotPendingError,
    SessionConflictError,
    UserLimitError,
)
from fairlib.security.masking import Masker

_STATUSES = {
    ApproverNotAllowedError: 403,
    NotPendingError: 409,
    InputError: 400,
    SessionConflictError: 409,
    TooManyRunsError: 429,
    UserLimitError: 429,
    FairlibError: 503,
}


def answer_errors(app: FastAPI, masker: Masker) -> None:
    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Any:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"][1:] or problem["loc"]))
        if problem["type"] == "json_invalid":
            return refusal(422, f"body: broken JSON at character {field}.")
        if field == "body" and isinstance(problem.get("input"), bytes):
            return refusal(422, "body: send JSON, with the header Content-Type: application/json.")
        return refusal(422, f"{field}: {problem['msg']}.")

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Any:
        return refusal(error.status_code, str(error.detail), error.headers)

    @app.exception_handler(FairlibError)
    async def failed(request: Request, error: FairlibError) -> Any:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        wait = error.retry_after if isinstance(error, UserLimitError) else None
        headers = {"retry-after": str(math.ceil(wait))} if wait else None
        return refusal(status, error_text(error, masker), headers)
