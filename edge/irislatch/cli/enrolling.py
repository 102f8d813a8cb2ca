"""Commands that enroll."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from irislatch.cli.deciding import require_one_source
from irislatch.cli.options import (
    AsJson,
    BundleName,
    CameraSpec,
    ConsentNotice,
    Expires,
    LabeledImages,
    Purpose,
    Split,
    StorePath,
    SubjectId,
)
from irislatch.cli.output import EXIT_CODES, PARTLY, counted, progress_bars, report
from irislatch.cli.setup import load_settings, open_verifier
from irislatch.core.decision import Decision, Enrollment
from irislatch.core.errors import CaptureRejected, IrisError
from irislatch.core.subject import consent_to

Add = Annotated[bool, typer.Option("--add", help="Add templates, or the other eye, to a subject.")]
OneEye = Annotated[list[Path] | None, typer.Option(metavar="IMAGE", help="Repeat it for more.")]


def enroll(
    subject: SubjectId,
    images: Annotated[list[Path] | None, typer.Argument(help="Pictures of the same eye.")] = None,
    eye: Annotated[
        str | None, typer.Option(metavar="left|right", help="As the subject would say.")
    ] = None,
    left: OneEye = None,
    right: OneEye = None,
    camera: CameraSpec = None,
    consent: ConsentNotice = None,
    purpose: Purpose = None,
    expires: Expires = None,
    add: Add = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the eye's templates.")
    ] = False,
    allow_duplicate: Annotated[
        bool, typer.Option("--allow-duplicate", help="Even if someone else has this eye.")
    ] = False,
    bundle: BundleName = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Enroll one eye or both. Exit 0 enrolled, 2 error, 3 if an eye needs a retry."""
    settings = load_settings(store=store, bundle=bundle, camera=camera)
    by_eye = {side: paths for side, paths in (("left", left), ("right", right)) if paths}
    if images and by_eye:
        raise IrisError("Give either images, or --left and --right")
    require_one_source(subject, bool(images or by_eye), camera, settings)
    try:
        with open_verifier(settings, one_shot=True) as verifier:
            enroll_from = partial(
                verifier.enroll,
                subject,
                eye=eye,
                consent=consent_to(consent, purpose),
                expires=expires,
                add=add,
                replace=replace,
                allow_duplicate=allow_duplicate,
            )
            if images or by_eye:
                done = enroll_from(images or by_eye)
            else:
                from irislatch.kiosk.kiosk import Kiosk

                with Kiosk(verifier, settings) as kiosk:
                    done = enroll_from(kiosk.attempt())
    except CaptureRejected as rejected:
        retry = asdict(Decision.retry(rejected.reason, subject)) | {"image": rejected.source}
        report(as_json, retry, f"Retry: {rejected} Nothing was stored.")
        raise typer.Exit(EXIT_CODES["retry"]) from None
    text = _describe(done, add=add, amends=bool(consent or expires))
    report(as_json, {"outcome": done.outcome, **asdict(done)}, text)
    raise typer.Exit(PARTLY if done.refused else 0)


def enroll_all(
    images: LabeledImages,
    split: Split = "all",
    consent: ConsentNotice = None,
    purpose: Purpose = None,
    expires: Expires = None,
    add: Add = False,
    allow_erased: Annotated[
        bool, typer.Option("--allow-erased", help="Also enroll IDs that were erased or purged.")
    ] = False,
    bundle: BundleName = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Enroll a whole folder or manifest. It can be run again. Exit 3 if an image failed."""
    import cv2

    from irislatch.datasets.folders import read_samples

    cv2.setNumThreads(1)  # the cores go to whole images
    samples = read_samples(images, split)
    agreed = consent_to(consent, purpose)
    results = []
    with (
        open_verifier(load_settings(store=store, bundle=bundle)) as verifier,
        progress_bars() as bars,
    ):
        task = bars.add_task("enroll", total=len(samples))
        for result in verifier.enroll_all(
            samples, consent=agreed, expires=expires, add=add, allow_erased=allow_erased
        ):
            results.append(result)
            bars.advance(task, result.images)
    failures = [failure for result in results for failure in result.failures]
    counts = {
        "enrolled": len([each for each in results if each.added]),
        "unchanged": len([each for each in results if each.added == 0]),
        "failed": len([each for each in results if each.added is None]),
    }
    lines = list(map(str, failures))
    lines.append("Eyes: " + ", ".join(f"{count:,} {name}" for name, count in counts.items()))
    if left_out := len([each for each in failures if each.image is not None]):
        lines.append(f"Left out: {counted(left_out, 'image')}")
    report(as_json, counts | {"failures": failures}, "\n".join(lines))
    raise typer.Exit(PARTLY if failures else 0)


def _describe(done: Enrollment, add: bool, amends: bool) -> str:
    side = {"unknown": "", "both": ", both eyes"}.get(done.eye, f", {done.eye} eye")
    if done.added:
        text = f"Enrolled {done.subject}{side}: {counted(done.added, 'template')}"
    else:
        text = f"Already enrolled: {done.subject}{side}"
        text += "" if add else ". --add keeps further templates."
        if amends:
            text += "\nThe consent or expiry that you gave now holds."
    for each in done.refused:
        why = CaptureRejected(each.reason, each.image)
        text += f"\nRetry the {each.eye} eye, which was not stored: {why}"
    return text
