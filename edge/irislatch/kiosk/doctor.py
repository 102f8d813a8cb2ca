"""Check a device, and say how to mend each problem."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from irislatch.camera.sources import open_source
from irislatch.core.errors import IrisError
from irislatch.core.settings import Settings
from irislatch.encoding.encoder import Encoder
from irislatch.identity.verifier import Verifier
from irislatch.inference.bundle import Bundle, BundleSource
from irislatch.kiosk.camera_check import check_camera
from irislatch.matching.pair import compare
from irislatch.store.clock import as_text
from irislatch.store.damage import find_damage, require_whole_file
from irislatch.synthetic.eyes import Shot, render_eye

LOW_DISK = 50 * 2**20


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    remedy: str | None = None


def examine(settings: Settings, verifier: Verifier) -> list[Check]:
    """What the settings do not ask for is no problem by its absence."""
    checks: list[tuple[str, Callable[[Settings, Verifier], str], str]] = [
        ("models", _models, "Install irislatch again, or correct the `bundle` setting."),
        ("backend", _backend, 'Install what is missing, or set backend = "cpu".'),
        ("key", _key, "Put the store's key back, and `chmod 600` it."),
        ("store", _store, "Check its path, owner and disk. If damaged, restore or sync."),
        ("clock", _clock, "Set the clock. If it is right: irislatch store purge --trust-clock"),
        ("expiries", _expiries, "Set each again with `irislatch amend ID --expires DATE`."),
        ("camera", _camera, "Check its cable and the `video` group; see `irislatch cameras`."),
        ("door", _door, "Correct the settings."),
    ]
    results = []
    for name, check, remedy in checks:
        try:
            results.append(Check(name, True, check(settings, verifier)))
        except (IrisError, OSError) as error:
            results.append(Check(name, False, str(error), remedy))
    return results


def _models(settings: Settings, verifier: Verifier) -> str:
    with Encoder(_bundle_in_use(settings, verifier)) as encoder:
        one, again, other = (
            encoder.encode(render_eye(n // 2, Shot(seed=n)).image) for n in (2, 3, 4)
        )
        same, different = compare(one, again).distance, compare(one, other).distance
        if not same <= encoder.threshold(1e-3) < different:
            raise IrisError(f"Code {encoder.code_id} cannot tell two rendered eyes apart")
        is_superseded = encoder.code_id == Bundle.load("v1").code_id
        hint = "; `irislatch store upgrade` moves to newer weights" if is_superseded else ""
        return f"code {encoder.code_id} tells rendered eyes apart{hint}"


def _backend(settings: Settings, verifier: Verifier) -> str:
    bundle = _bundle_in_use(settings, verifier)
    with Encoder(
        bundle, backend=settings.backend, precision=settings.precision, liveness=settings.liveness
    ) as encoder:
        return encoder.backend


def _bundle_in_use(settings: Settings, verifier: Verifier) -> BundleSource:
    """A store that cannot be read is another check's to report."""
    if settings.bundle in (None, "default"):
        with suppress(IrisError), verifier.store.reading() as records:
            if code_id := records.bundles.current():
                return records.bundles.load(code_id)
    return settings.bundle or "default"


def _key(_: Settings, verifier: Verifier) -> str:
    key_file = verifier.store.key_file
    if not (verifier.store.exists() or key_file.exists()):
        return "none yet"
    if key_file.stat().st_mode & 0o077:
        raise IrisError(f"Others can read {key_file}")
    return f"{key_file}, for its owner alone"


def _store(_: Settings, verifier: Verifier) -> str:
    store = verifier.store
    if not store.exists():
        return f"none yet at {store.path}"
    with store.reading() as records:
        require_whole_file(records.database)
        if damage := find_damage(records):
            raise IrisError(f"Damaged or tampered with: {', '.join(damage)}")
        count = records.people.count()
        code_id = records.bundles.current()
    if not (os.access(store.path, os.W_OK) and os.access(store.path.parent, os.W_OK)):
        raise IrisError(f"{store.path} or its folder is read-only")
    if (free := shutil.disk_usage(store.path).free) < LOW_DISK:
        raise IrisError(f"Only {free // 2**20} MiB are free for {store.path}")
    return f"{store.path}, {count:,} enrolled, code {code_id or 'not chosen yet'}"


def _clock(_: Settings, verifier: Verifier) -> str:
    try:
        with verifier.store.reading() as records:
            clock = records.clock
    except IrisError:
        return "not known without the store"
    if clock.state != "right":
        counted = as_text(clock.trusted)
        raise IrisError(f"The clock seems far {clock.state}: the store has counted to {counted}")
    return "plausible"


def _expiries(_: Settings, verifier: Verifier) -> str:
    try:
        with verifier.store.reading() as records:
            disputed = [each.details.subject for each in records.people.with_disputed_expiry()]
    except IrisError:
        return "not known without the store"
    if disputed:
        names = ", ".join(map(repr, disputed))
        raise IrisError(f"Kiosks differed on them, so these are shut out but not purged: {names}")
    return "none is in dispute"


def _camera(settings: Settings, _: Verifier) -> str:
    if not settings.camera:
        return "none is set"
    with Encoder() as encoder:
        seen = check_camera(settings.camera, encoder)
    if not seen.size:
        raise IrisError(seen.note)
    return f"{seen.camera}, {seen.size} at {seen.frames_per_second} frames a second"


def _door(settings: Settings, _: Verifier) -> str:
    """It is not called, as it would open."""
    if not settings.webhook_url:
        return "none is set"
    settings.required_webhook_secret()
    if not settings.camera:
        return "never called, as there is no camera"
    is_live = open_source(settings.camera).is_live
    if is_live and not settings.liveness:
        raise IrisError("Liveness is off, so a picture of an eye would open it")
    if settings.door_for(is_live):
        return "called on each match at the camera; not tried now"
    return "never called, as the camera is a recording; see webhook_from_recordings"
