"""A tour of the product on rendered eyes."""

from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from irislatch.cli.options import AsJson
from irislatch.cli.output import describe, report

PEOPLE = {"demo-1": 1, "demo-2": 2, "demo-3": 3}
STRANGER = 4
OUT = Path("irislatch-demo")


def demo(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the pictures go.")] = OUT,
    as_json: AsJson = False,
) -> None:
    """Enroll and verify rendered eyes, and draw each stage."""
    from PIL import Image

    from irislatch.evaluation.reports.pictures import contact_sheet, draw_stages
    from irislatch.identity.verifier import Verifier
    from irislatch.synthetic.eyes import Shot, as_print, render_eye

    out.mkdir(parents=True, exist_ok=True)

    def capture(name: str, identity: int, shot: Shot) -> Path:
        Image.fromarray(render_eye(identity, shot).image).save(out / f"{name}.png")
        return out / f"{name}.png"

    another_day = Shot(seed=1, radius=115, offset=(25, 10), dilation=0.48, tilt=8, openness=0.75)
    returning = capture("demo-1-again", PEOPLE["demo-1"], another_day)
    stranger = capture("stranger", STRANGER, another_day)
    blink = capture("blink", PEOPLE["demo-1"], Shot(openness=0))
    printed = out / "print.png"
    Image.fromarray(as_print(render_eye(PEOPLE["demo-1"]).image)).save(printed)
    with TemporaryDirectory() as folder, Verifier(Path(folder, "demo.db")) as verifier:
        for subject, identity in PEOPLE.items():
            verifier.enroll(subject, capture(subject, identity, Shot()), eye="left")
        decisions = {
            "demo-1 returns, head tilted, pupil wider": verifier.verify("demo-1", returning),
            "A stranger claims to be demo-1": verifier.verify("demo-1", stranger),
            "Someone holds up a print of demo-1's eye": verifier.verify("demo-1", printed),
            "demo-1 blinks": verifier.verify("demo-1", blink),
            "demo-1 gives no ID": verifier.identify(returning),
        }
        pictures = draw_stages(verifier.encoder.inspect(returning))
    for number, (name, picture) in enumerate(pictures.items(), 1):
        picture.save(out / f"stage-{number}-{name}.png")
    contact_sheet(pictures).save(out / "stages.png")

    attempts = [{"attempt": story, **asdict(decision)} for story, decision in decisions.items()]
    lines = [
        f"Enrolled {', '.join(PEOPLE)} from rendered eyes.\n",
        *(f"{story:42} {describe(decision)}" for story, decision in decisions.items()),
        f"\nThe eyes and a picture of each stage are in {out}; start with stages.png.",
    ]
    data = {"enrolled": list(PEOPLE), "attempts": attempts, "pictures": str(out)}
    report(as_json, data, "\n".join(lines))
