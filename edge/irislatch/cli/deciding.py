"""Commands that answer match, no match or retry."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from irislatch.cli.options import AsJson, BundleName, CameraSpec, StorePath, SubjectId
from irislatch.cli.output import EXIT_CODES, describe, report, table
from irislatch.cli.setup import load_settings, open_encoder, open_verifier
from irislatch.core.errors import IrisError

if TYPE_CHECKING:
    from irislatch.core.settings import Settings

Probe = Annotated[Path | None, typer.Argument(help="A near-infrared picture of the eye.")]
Fmr = Annotated[
    float | None, typer.Option(help="A stranger's chance of passing one verification. [1e-6]")
]


def verify(
    subject: SubjectId,
    image: Probe = None,
    camera: CameraSpec = None,
    fmr: Fmr = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Check a claimed ID. Exit 0 match, 1 no match, 2 error, 3 retry."""
    _decide(subject, image, camera, load_settings(store=store, fmr=fmr, camera=camera), as_json)


def identify(
    image: Probe = None,
    camera: CameraSpec = None,
    fmr: Fmr = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Find whose eye this is. Exits as verify does."""
    _decide(None, image, camera, load_settings(store=store, fmr=fmr, camera=camera), as_json)


def quality(
    images: Annotated[list[Path], typer.Argument(help="Pictures of eyes.")],
    bundle: BundleName = None,
    as_json: AsJson = False,
) -> None:
    """Score images, with the ISO/IEC 29794-6 measures. Exit 3 if one cannot be verified."""
    with open_encoder(bundle) as encoder:
        found = [(str(image), each) for image in images for each in encoder.assess(image)]
    blocks = []
    for image, each in found:
        use = "enroll" if each.can_enroll else "verify only" if each.can_verify else "nothing"
        rows = [("score", str(each.score)), ("good for", use), ("advice", each.advice or "none")]
        measures = asdict(each.measures) if each.measures else {}
        rows += [(name.replace("_", " "), f"{value:.1f}") for name, value in measures.items()]
        blocks.append(table([image, f"{each.eye} eye"], rows))
    data = [{"image": image, **asdict(each)} for image, each in found]
    report(as_json, data, "\n\n".join(blocks))
    raise typer.Exit(0 if all(each.can_verify for _, each in found) else EXIT_CODES["retry"])


def require_one_source(
    subject: str | None, has_images: bool, camera: str | None, settings: "Settings"
) -> None:
    if has_images and camera:
        raise IrisError("Give either an image or --camera")
    if not (has_images or settings.camera):
        where = f" after the ID {subject!r}," if subject else ""
        raise IrisError(f"Give an image{where} or --camera")


def _decide(
    subject: str | None, image: Path | None, camera: str | None, settings: "Settings", as_json: bool
) -> None:
    require_one_source(subject, bool(image), camera, settings)
    with open_verifier(settings, one_shot=bool(image)) as verifier:
        door = None
        if subject is None:
            verifier.store.require_exists()  # a mistyped path must not pass for "no match"
        if image is None:
            from irislatch.kiosk.kiosk import Kiosk

            with Kiosk(verifier, settings) as kiosk:
                decision, door = kiosk.decide(verifier, subject)
        elif subject is None:
            decision = verifier.identify(image)
        else:
            decision = verifier.verify(subject, image)
    text = describe(decision) + ("\nThe door did not answer." if door == "failed" else "")
    report(as_json, asdict(decision) | ({"door": door} if door else {}), text)
    raise typer.Exit(EXIT_CODES[decision.outcome])
