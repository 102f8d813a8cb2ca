"""Routes that take images: enroll, verify, identify, compare and quality."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Request

from irislatch.core.errors import CaptureRejected
from irislatch.core.parallel import Result
from irislatch.core.subject import consent_to, normalize
from irislatch.encoding.assessment import Assessment
from irislatch.kiosk.kiosk import AttemptResult
from irislatch.service.answers import (
    DecisionAnswer,
    EnrollAnswer,
    EnrollQuery,
    Options,
    SourceOptions,
    SubjectOptions,
)
from irislatch.service.context import AdminCaller, Caller, VerifyCaller
from irislatch.service.problems import Problem
from irislatch.service.uploads import Upload, image_body, read_upload

MAY_FOLLOW_A_SEARCH = "ambiguous", "interference", "looking_away", "too_little_overlap"

router = APIRouter(tags=["images"])


@router.post("/enroll", openapi_extra=image_body("image", "left", "right", many=True))
async def enroll(
    caller: AdminCaller, request: Request, query: Annotated[EnrollQuery, Query()]
) -> EnrollAnswer:
    """Enroll one eye from `image`, or both from `left` and `right`."""
    files, asked = await read_upload(request, query)
    subject = asked.required_subject()
    _require_images_or_camera(files, asked.camera)
    images = caller.service.kiosk.attempt() if asked.camera else _by_side(files)

    def work() -> EnrollAnswer:
        try:
            done = caller.verifier.enroll(
                subject,
                images,
                asked.eye,
                consent=consent_to(asked.consent, asked.purpose),
                expires=asked.expires,
                add=asked.add,
                replace=asked.replace,
                allow_duplicate=asked.allow_duplicate,
            )
        except CaptureRejected as rejected:
            caller.service.metrics.retried("enroll", rejected.reason)
            return EnrollAnswer(
                outcome="retry",
                subject=normalize(subject),
                reason=rejected.reason,
                advice=rejected.advice,
                image=rejected.source,
            )
        for refusal in done.refused:
            caller.service.metrics.retried("enroll", refusal.reason)
        return EnrollAnswer(outcome=done.outcome, **asdict(done))

    return await _run(caller, work, asked.camera)


@router.post("/verify", openapi_extra=image_body("image"), response_model_exclude_unset=True)
async def verify(
    caller: VerifyCaller, request: Request, query: Annotated[SubjectOptions, Query()]
) -> DecisionAnswer:
    """Is this the subject's eye? An ID that nobody has gets `no_match`."""
    files, asked = await read_upload(request, query)
    _require_images_or_camera(files, asked.camera)
    return await decide(caller, asked.required_subject(), files)


@router.post("/identify", openapi_extra=image_body("image"), response_model_exclude_unset=True)
async def identify(
    caller: VerifyCaller, request: Request, query: Annotated[SourceOptions, Query()]
) -> DecisionAnswer:
    """Whose eye is this?"""
    files, asked = await read_upload(request, query)
    _require_images_or_camera(files, asked.camera)
    return await decide(caller, None, files)


@router.post(
    "/compare", openapi_extra=image_body("first", "second"), response_model_exclude_unset=True
)
async def compare_images(caller: VerifyCaller, request: Request) -> DecisionAnswer:
    """Do two images show the same eye? Nothing is stored."""
    files, _ = await read_upload(request, Options())
    _require_count(files, 2)
    work = partial(caller.verifier.compare, files[0].content, files[1].content)
    return DecisionAnswer.of(await caller.service.compute(work), caller.is_admin)


@router.post("/quality", openapi_extra=image_body("image"))
async def quality(caller: VerifyCaller, request: Request) -> list[Assessment]:
    """A score and the ISO/IEC 29794-6 measures, for each eye in the image."""
    files, _ = await read_upload(request, Options())
    _require_count(files, 1)
    return await caller.service.compute(lambda: caller.verifier.encoder.assess(files[0].content))


async def decide(
    caller: Caller, subject: str | None, files: list[Upload], automatic: bool = False
) -> DecisionAnswer:
    """On the one file, or with none, at the camera."""
    service = caller.service
    verifier = caller.verifier
    if files:
        _require_count(files, 1)

    def work() -> AttemptResult:
        if not files:
            return service.kiosk.decide(verifier, subject, automatic=automatic)
        if subject is None:
            return AttemptResult(verifier.identify(files[0].content))
        return AttemptResult(verifier.verify(subject, files[0].content))

    if subject is None:
        with service.one_search(caller.key) as give_back:
            decision, door = await _run(caller, work, waits=not files)
            if decision.outcome == "retry" and decision.reason not in MAY_FOLLOW_A_SEARCH:
                give_back()
    else:
        decision, door = await _run(caller, work, waits=not files)
    kind = "identify" if subject is None else "verify"
    service.metrics.decided(kind, decision.outcome)
    if decision.outcome == "retry" and decision.reason:
        service.metrics.retried(kind, decision.reason)
    return DecisionAnswer.of(decision, caller.is_admin, door=door)


async def _run(caller: Caller, work: Callable[[], Result], waits: bool) -> Result:
    """Waiting for a person must not hold one of the cores."""
    return await (to_thread.run_sync(work) if waits else caller.service.compute(work))


def _by_side(files: list[Upload]) -> list[bytes] | dict[str, list[bytes]]:
    by_side: dict[str, list[bytes]] = {}
    for field, content in files:
        by_side.setdefault(field if field in ("left", "right") else "unknown", []).append(content)
    return by_side["unknown"] if list(by_side) == ["unknown"] else by_side


def _require_images_or_camera(files: list[Upload], camera: bool) -> None:
    if camera and files:
        raise Problem(422, "invalid", "With camera=true, send options in the query and no image")
    if not camera and not files:
        raise Problem(422, "invalid", "Send an image, or pass camera=true")


def _require_count(files: list[Upload], count: int) -> None:
    if len(files) != count:
        wanted = "one image" if count == 1 else f"{count} images"
        raise Problem(422, "invalid", f"Send {wanted}, not {len(files)}")
