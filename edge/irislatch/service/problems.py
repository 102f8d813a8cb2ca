"""One shape for every error."""

import logging
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from irislatch.core import errors

# The most specific class of an error decides.
STATUSES: dict[type[Exception], tuple[int, str]] = {
    errors.IrisError: (422, "invalid"),
    errors.UnreadableImage: (422, "unreadable_image"),
    errors.UnknownSubject: (404, "unknown_subject"),
    errors.EnrollmentConflict: (409, "conflict"),
    errors.CameraBusy: (409, "camera_busy"),
    errors.LockedOut: (429, "locked"),
    errors.CameraError: (503, "camera_unavailable"),
    errors.BackendError: (503, "backend_unavailable"),
    errors.StoreError: (503, "store_unavailable"),
}


class Cause(BaseModel):
    code: str
    message: str
    retry_after: int | None = None  # seconds


class ErrorAnswer(BaseModel):
    error: Cause


class Problem(Exception):
    def __init__(
        self, status: int, code: str, message: str, retry_after: int | None = None
    ) -> None:
        self.status = status
        self.cause = Cause(code=code, message=message, retry_after=retry_after)

    def response(self) -> JSONResponse:
        wait = self.cause.retry_after
        headers = {"Retry-After": str(wait)} if wait else {}
        headers |= {"WWW-Authenticate": "Bearer"} if self.status == 401 else {}
        return JSONResponse(ErrorAnswer(error=self.cause).model_dump(), self.status, headers)


def answer_errors(app: FastAPI) -> None:
    async def answer(_: Request, error: Exception) -> JSONResponse:
        response = _as_problem(error).response()
        response.headers.update(getattr(error, "headers", None) or {})
        return response

    for kind in (Problem, errors.IrisError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, answer)


def invalid(error: ValidationError | RequestValidationError) -> Problem:
    return Problem(422, "invalid", errors.describe_invalid(error))  # type: ignore[arg-type]


def _as_problem(error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, RequestValidationError):
        return invalid(error)
    if isinstance(error, HTTPException):
        return Problem(error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail)
    if isinstance(error, errors.StoreError):
        logging.getLogger("uvicorn.error").error("%s", error)
    for kind in filter(STATUSES.__contains__, type(error).__mro__):
        message = str(error).encode(errors="replace").decode()
        return Problem(*STATUSES[kind], message, getattr(error, "seconds", None))
    return Problem(500, "internal_error", "The service failed; its log says how")
