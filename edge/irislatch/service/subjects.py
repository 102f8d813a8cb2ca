"""Routes that look after subjects. An ID may hold slashes, so it always ends the path."""

from functools import partial
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from irislatch.core.subject import Subject, consent_to, normalize
from irislatch.service.answers import Amendment, Options
from irislatch.service.context import AdminCaller
from irislatch.service.uploads import read_options
from irislatch.store.audit import AuditEntry, as_csv

router = APIRouter(tags=["subjects"])
Limit = Annotated[int, Query(ge=1, le=10_000)]
Cursor = Annotated[int, Query(ge=0, le=2**53, description="The last page's `next`.")]


class SubjectPage(BaseModel):
    subjects: list[Subject]
    next: int | None


class AuditPage(BaseModel):
    entries: list[AuditEntry]
    next: int | None


class OneEye(Options):
    eye: str | None = Field(None, description="left, right or unknown; without it, all.")


class Done(BaseModel):
    outcome: Literal["erased", "dropped", "unlocked"]
    subject: str


@router.get("/subjects")
def list_subjects(
    caller: AdminCaller, search: str = "", cursor: Cursor = 0, limit: Limit = 1000
) -> SubjectPage:
    """In the order enrolled. `search` keeps the IDs that hold that text."""
    subjects, following = caller.verifier.admin.page(cursor, limit, search)
    return SubjectPage(subjects=subjects, next=following)


@router.get("/subjects/{subject:path}")
def show_subject(caller: AdminCaller, subject: str) -> Subject:
    return caller.verifier.subject(subject)


@router.patch("/subjects/{subject:path}")
async def amend_subject(
    caller: AdminCaller, request: Request, subject: str, query: Annotated[Amendment, Query()]
) -> Subject:
    """Change the consent record or the expiry."""
    asked = await read_options(request, query)
    consent = consent_to(asked.consent, asked.purpose)
    amend = partial(caller.verifier.admin.amend, subject, consent=consent, expires=asked.expires)
    return await to_thread.run_sync(amend)


@router.delete("/subjects/{subject:path}")
async def erase_subject(
    caller: AdminCaller, request: Request, subject: str, query: Annotated[Options, Query()]
) -> Done:
    """Both eyes, and all else that is held on the subject."""
    await read_options(request, query)  # whoever asks to erase one eye must not lose both
    await to_thread.run_sync(caller.verifier.erase, subject)
    return Done(outcome="erased", subject=normalize(subject))


@router.delete("/enrollments/{subject:path}")
async def drop_enrollment(
    caller: AdminCaller, request: Request, subject: str, query: Annotated[OneEye, Query()]
) -> Done:
    """Give up this kiosk's side of a conflict. Unlike an erasure, it spares the other side."""
    asked = await read_options(request, query)
    await to_thread.run_sync(caller.verifier.admin.drop, subject, asked.eye)
    return Done(outcome="dropped", subject=normalize(subject))


@router.get("/subject-data/{subject:path}")
def export_subject(caller: AdminCaller, subject: str) -> dict[str, Any]:
    """All that is held on the subject, templates too."""
    return caller.verifier.admin.subject_data(subject)


@router.delete("/lockouts/{subject:path}")
def unlock_subject(caller: AdminCaller, subject: str) -> Done:
    caller.verifier.admin.unlock(subject)
    return Done(outcome="unlocked", subject=normalize(subject))


@router.get("/audit")
def read_audit(caller: AdminCaller, cursor: Cursor = 0, limit: Limit = 100) -> AuditPage:
    """Newest first."""
    entries = caller.verifier.admin.audit(before=cursor, limit=limit)
    return AuditPage(entries=entries, next=entries[-1].number if len(entries) == limit else None)


@router.get("/audit.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_audit(caller: AdminCaller) -> Response:
    return Response(
        as_csv(caller.verifier.admin.audit()).encode("utf-8-sig"), media_type="text/csv"
    )
