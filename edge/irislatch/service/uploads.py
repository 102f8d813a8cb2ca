"""Images and options from a request, within limits, and never on disk."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

import anyio
from fastapi import Request
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from irislatch.service.problems import Problem, invalid

MAX_BODY = 16 * 2**20
MAX_FILES = 64
MAX_OPTIONS = 2**14  # bytes
UPLOAD_SECONDS = 30
FILE_FIELDS = "image", "left", "right", "first", "second"
JSON_OBJECT = TypeAdapter(dict[str, Any])

Options = TypeVar("Options", bound=BaseModel)


class Upload(NamedTuple):
    field: str
    content: bytes


class _InMemory(MultiPartParser):
    spool_max_size = MAX_BODY


async def limited(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    too_large = Problem(413, "too_large", f"The body is over the limit of {limit // 2**20} MiB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    try:
        async for chunk in request.stream():
            if (limit := limit - len(chunk)) < 0:
                raise too_large
            yield chunk
    except ClientDisconnect:
        raise Problem(400, "bad_request", "The body was cut off") from None


async def read_upload(request: Request, query: Options) -> tuple[list[Upload], Options]:
    """The raw body, or a form's files. A form's other fields count like the query's."""
    with anyio.move_on_after(UPLOAD_SECONDS):
        if _content_type(request) != "multipart/form-data":
            body = b"".join([chunk async for chunk in limited(request, MAX_BODY)])
            return [Upload("image", body)] if body else [], query
        parser = _InMemory(
            request.headers, limited(request, MAX_BODY), max_files=MAX_FILES, max_fields=16
        )
        try:
            items = (await parser.parse()).multi_items()
        except (MultiPartException, ValueError) as error:
            raise Problem(400, "bad_request", f"The form cannot be read: {error}") from None
        files = [
            Upload(name, await item.read()) for name, item in items if isinstance(item, UploadFile)
        ]
        fields = [(name, item) for name, item in items if isinstance(item, str)]
        return files, _with_fields(query, fields)
    raise Problem(408, "request_timeout", f"The body took over {UPLOAD_SECONDS} seconds")


async def read_options(request: Request, query: Options) -> Options:
    """For a route that takes no image. A body is never ignored: it may hold the claimed ID."""
    files, options = await read_upload(request, query)
    if not files:
        return options
    kind, body = _content_type(request), files[0].content
    if len(body) > MAX_OPTIONS:
        raise Problem(422, "invalid", f"This call takes only options, in {MAX_OPTIONS} bytes")
    with suppress(ValueError):
        if kind == "application/json":
            return _with_fields(query, JSON_OBJECT.validate_json(body).items())
        if kind == "application/x-www-form-urlencoded":
            fields = parse_qsl(body.decode(), keep_blank_values=True, errors="strict")
            return _with_fields(query, fields)
    raise Problem(422, "invalid", "Send the options in the query, a form or a JSON object")


def image_body(*fields: str, many: bool = False) -> dict[str, Any]:
    """For OpenAPI, which cannot see a body that a route reads by itself."""
    file = {"type": "string", "format": "binary"}
    properties = dict.fromkeys(fields, {"type": "array", "items": file} if many else file)
    content = {"multipart/form-data": {"schema": {"type": "object", "properties": properties}}}
    raw = {"application/octet-stream": {"schema": file}} if "image" in fields else {}
    return {"requestBody": {"content": content | raw}}


def _content_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _with_fields(query: Options, fields: Iterable[tuple[str, object]]) -> Options:
    given = query.model_dump(exclude_defaults=True)
    for name, value in fields:
        if name in FILE_FIELDS:
            raise Problem(422, "invalid", f"{name}: it must be a file, as in -F {name}=@eye.png")
        if given.setdefault(name, value) != value:
            raise Problem(422, "invalid", f"{name}: it is given twice")
    try:
        return type(query).model_validate(given)
    except ValidationError as error:
        raise invalid(error) from None
