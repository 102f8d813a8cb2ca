"""Commands about the device itself."""

from dataclasses import astuple
from typing import Annotated

import typer

from irislatch.cli.options import AsJson, BundleName, CameraSpec, StorePath
from irislatch.cli.output import ERROR, report, table
from irislatch.cli.setup import load_settings, open_encoder, open_verifier


def cameras(camera: CameraSpec = None, as_json: AsJson = False) -> None:
    """List the cameras, with the frame rate and the quality that they show."""
    from irislatch.camera.sources import devices
    from irislatch.kiosk.camera_check import check_camera

    named = load_settings(camera=camera).camera
    specs = [camera] if camera else dict.fromkeys([*filter(None, [named]), *devices()])
    with open_encoder(None) as encoder:
        found = [check_camera(spec, encoder) for spec in specs]
    rows = list(map(astuple, found))
    text = table(["Camera", "Size", "Frames a second", "Best quality", "Note"], rows)
    nothing = "No camera found. Try --camera demo."
    report(as_json, found, text if found else nothing)


def doctor(camera: CameraSpec = None, store: StorePath = None, as_json: AsJson = False) -> None:
    """Check the models, backend, camera, store and key. Exit 2 if one has a problem."""
    from irislatch.kiosk.doctor import examine

    settings = load_settings(store=store, camera=camera)
    with open_verifier(settings) as verifier:
        checks = examine(settings, verifier)
    lines = []
    for check in checks:
        lines.append(f"{'ok' if check.ok else 'PROBLEM':8}{check.name:9}{check.detail}")
        if check.remedy:
            lines.append(f"{'':17}{check.remedy}")
    is_well = all(each.ok for each in checks)
    report(as_json, {"ok": is_well, "checks": checks}, "\n".join(lines))
    raise typer.Exit(0 if is_well else ERROR)


def build_engine(
    precision: Annotated[str | None, typer.Option(metavar="fp32|fp16|int8")] = None,
    bundle: BundleName = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Build and check this device's TensorRT engines now, rather than at first use."""
    from irislatch.inference.engine_cache import cache_folder

    settings = load_settings(store=store, bundle=bundle, precision=precision, backend="tensorrt")
    with open_verifier(settings) as verifier:
        backend = verifier.encoder.backend
    data = {"backend": backend, "folder": str(cache_folder())}
    report(as_json, data, f"Engines for {backend} are ready in {cache_folder()}")
