"""For scripts/check-arm. The first run makes a store and notes its answers; the second compares."""

import hashlib
import json
import platform
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from irislatch import Gallery, Verifier
from irislatch.inference.bundle import bundle_folder
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.synthetic.population import chunks, population, templates

folder = Path(sys.argv[1])
noted = folder / "answers.json"
is_first = not noted.exists()
if is_first:
    for eye, take in np.ndindex(5, 2):
        shot = Shot(seed=take, tilt=5 * take, openness=0 if (eye, take) == (4, 1) else 0.85)
        Image.fromarray(render_eye(eye, shot).image).save(folder / f"{eye}-{take}.png")

with Verifier(folder / "kiosk.db") as verifier:
    for eye in (0, 1) if is_first else ():
        verifier.enroll(f"s-{eye}", folder / f"{eye}-0.png")
    verifier.enroll("s-2", folder / "2-0.png", replace=True)
    probes = [folder / f"{eye}-1.png" for eye in range(5)]
    decisions = [each for p in probes for each in (verifier.verify("s-0", p), verifier.identify(p))]

codes, gallery = population("calibrated", bundle_folder("default") / "synthetic.json", 0), Gallery()
for eyes, _, words in chunks(codes, range(17_000), 1):
    gallery.extend(eyes.tolist(), words.tobytes(), codes.format)
mates = templates(codes, range(1000, 17_000, 4000), 1)
exact = {
    "decisions": [[each.outcome, each.subject] for each in decisions],
    "searches": [list(map(list, gallery.search(m, within=w))) for m in mates for w in (0.25, 0.32)],
    "distances": hashlib.sha256(gallery.distances(mates[0])).hexdigest(),
}
scores = [each.distance or 0 for each in decisions]

if is_first:
    noted.write_text(json.dumps([exact, scores]))
else:
    expected, their_scores = json.loads(noted.read_text())
    assert {outcome for outcome, _ in exact["decisions"]} == {"match", "no_match", "retry"}
    assert exact == expected
    gap = np.abs(np.subtract(scores, their_scores)).max()
    assert gap < 0.01
    versions = f"Python {platform.python_version()} and NumPy {np.__version__}"
    print(
        f"{platform.machine()} with {versions}: the same decisions, with scores within {gap:.4f},"
    )
    print("and the same synthetic codes, distances and searches to the bit.")
