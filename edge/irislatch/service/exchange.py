"""Routes through which kiosks exchange enrollments, sealed under the site key."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse

from irislatch.identity.merge.report import MergeReport
from irislatch.service.context import AdminCaller, Caller
from irislatch.service.problems import Problem
from irislatch.service.uploads import limited
from irislatch.store.marks import Position

MAX_IMPORT = 4 * 2**30
BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

router = APIRouter(prefix="/store", tags=["store"])


@router.get("")
def position(caller: AdminCaller) -> Position:
    """This store's ID and revision, and how far it has read others."""
    return caller.verifier.admin.position()


@router.get("/export", response_class=StreamingResponse, responses={200: {"content": BINARY}})
def export_changes(
    caller: AdminCaller, since: Annotated[int, Query(ge=0, le=2**53)] = 0
) -> StreamingResponse:
    site_key, file = _site_key(caller), _scratch(caller)
    caller.verifier.admin.export_changes(file, site_key, since)
    return StreamingResponse(_read_out(file), media_type="application/octet-stream")


@router.post("/import", openapi_extra={"requestBody": {"content": BINARY}})
async def import_changes(caller: AdminCaller, request: Request) -> MergeReport:
    site_key = _site_key(caller)
    with _scratch(caller) as file:
        async for chunk in limited(request, MAX_IMPORT):
            file.write(chunk)
        file.seek(0)
        return await to_thread.run_sync(caller.verifier.admin.import_changes, file, site_key)


def _site_key(caller: Caller) -> Path:
    if not (path := caller.service.settings.site_key):
        raise Problem(409, "no_site_key", "This kiosk has no site_key setting")
    return path


def _scratch(caller: Caller) -> IO[bytes]:
    """So that a slow network never holds the store open."""
    return TemporaryFile(dir=caller.verifier.store.path.parent)


def _read_out(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")
