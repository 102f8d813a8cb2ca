"""The service on a scratch store, with rendered visitors."""

import sys
import threading
import webbrowser
from pathlib import Path
from tempfile import TemporaryDirectory

from irislatch.camera.demo import ENROLLED
from irislatch.core.settings import Settings
from irislatch.identity.verifier import Verifier
from irislatch.service.server import serve
from irislatch.synthetic.eyes import render_eye


def serve_demo(settings: Settings) -> None:
    """Of the settings, it takes only where to listen: it must touch no real store or door."""
    with TemporaryDirectory() as folder, Verifier(path := Path(folder, "demo.db")) as verifier:
        for visitor in ENROLLED:
            verifier.enroll(f"demo-{visitor}", render_eye(visitor).image, "left", consent="demo")
        _, admin = verifier.admin.add_key("admin", "demo-admin")
        _, kiosk = verifier.admin.add_key("kiosk", "demo-kiosk")

        def show(url: str) -> None:
            screen = f"{url}/kiosk#key={kiosk}"
            print(f"Kiosk:   {screen}\nConsole: {url}/console#key={admin}", flush=True)
            if sys.stdout.isatty():
                threading.Thread(target=webbrowser.open, args=[screen], daemon=True).start()

        own = Settings(store=path, camera="demo", host=settings.host, port=settings.port)
        serve(verifier, own, show)
