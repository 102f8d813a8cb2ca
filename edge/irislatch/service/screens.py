"""Routes behind the kiosk screen and the operator's console."""

import base64
import platform
import shutil
import time
from typing import Annotated, Literal

import cv2
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel

from irislatch.core.errors import Eye, Reason
from irislatch.kiosk.tracker import TrackedFrame, VisitState
from irislatch.service.answers import DecisionAnswer, Options
from irislatch.service.context import AdminCaller, KioskCaller
from irislatch.service.decisions import decide
from irislatch.service.problems import Problem
from irislatch.service.uploads import read_options

PREVIEW_WIDTH = 400
PREVIEW_AGE = 0.6  # seconds; an older frame is not shown

router = APIRouter(tags=["screens"])


class View(BaseModel):
    camera_fault: str | None = None
    can_identify: bool
    image: str | None = None  # a data URL
    irises: list[tuple[float, float, float]] = []  # x, y and radius, in widths of the image
    presence: Literal["nobody", "new", "answered"] = "nobody"
    flaw: Reason | None = None
    asks_for_blink: bool = False  # the attempt has seen no sign of life yet
    enrolling: dict[Eye, tuple[float, int]] = {}  # how far each eye is, and its quality


class Claim(Options):
    subject: str | None = None


class Pairing(BaseModel):
    key: str
    name: str


class Health(BaseModel):
    camera: str | None
    camera_fault: str | None
    camera_eyes: int
    backend: str
    code_id: str
    subjects: int
    clock: str
    free_megabytes: int
    machine: str


@router.get("/kiosk/view")
def view(caller: KioskCaller) -> View:
    """What the camera sees now."""
    kiosk = caller.service.kiosk
    tracked = kiosk.frame_after(time.monotonic() - PREVIEW_AGE)
    seen = View(camera_fault=kiosk.fault, can_identify=caller.service.settings.kiosk_identify)
    if tracked and not seen.camera_fault:
        seen.image = _preview(tracked)
        seen.flaw = tracked.flaw
        seen.asks_for_blink = kiosk.asks_for_blink
        seen.enrolling = dict(kiosk.progress)
        width = tracked.frame.pixels.shape[1]
        irises = [boundaries.iris for boundaries in tracked.eyes.values()]
        seen.irises = [(each.x / width, each.y / width, each.radius / width) for each in irises]
        if tracked.visit:
            seen.presence = "answered" if tracked.visit.state is VisitState.ANSWERED else "new"
    return seen


@router.post("/kiosk/attempt", response_model_exclude_unset=True)
async def attempt(
    caller: KioskCaller, request: Request, query: Annotated[Claim, Query()]
) -> DecisionAnswer:
    """Verify a claimed ID at the camera; with none, wait for someone new and identify them."""
    claim = await read_options(request, query)
    if claim.subject is None and not caller.service.settings.kiosk_identify:
        raise Problem(403, "forbidden", "This kiosk needs an ID")
    return await decide(caller, claim.subject, [], automatic=claim.subject is None)


@router.post("/kiosk/pair")
def pair(caller: AdminCaller) -> Pairing:
    """Make a key that runs the kiosk screen, and nothing else."""
    key, secret = caller.verifier.admin.add_key("kiosk")
    return Pairing(key=secret, name=key.name)


@router.get("/device")
def device(caller: AdminCaller) -> Health:
    service = caller.service
    encoder = caller.verifier.encoder
    kiosk = service.kiosk if service.settings.camera else None
    with caller.verifier.store.reading() as records:
        subjects = records.people.count()
        clock = records.clock.state
    return Health(
        camera=kiosk.source.name if kiosk else None,
        camera_fault=kiosk.fault if kiosk else None,
        camera_eyes=service.settings.camera_eyes,
        backend=encoder.backend,
        code_id=encoder.code_id,
        subjects=subjects,
        clock=clock,
        free_megabytes=shutil.disk_usage(caller.verifier.store.path).free // 10**6,
        machine=f"{platform.node()} ({platform.machine()})",
    )


def _preview(tracked: TrackedFrame) -> str:
    scale = min(PREVIEW_WIDTH / tracked.frame.pixels.shape[1], 1)
    small = cv2.resize(tracked.frame.pixels, None, None, scale, scale, cv2.INTER_LINEAR)
    jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 70])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.data).decode()}"
