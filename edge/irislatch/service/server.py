"""Run the service until it is stopped."""

import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import cv2
import uvicorn

from irislatch.core.errors import IrisError
from irislatch.core.settings import Settings
from irislatch.identity.verifier import Verifier
from irislatch.kiosk.kiosk import Kiosk
from irislatch.service import tls
from irislatch.service.app import create_app
from irislatch.service.context import Service
from irislatch.service.origins import is_loopback

PURGE_SECONDS = 3600


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, kiosk: Kiosk | None) -> None:
        super().__init__(config)
        self._kiosk = kiosk

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self._kiosk:
            self._kiosk.close()  # or it would wait for the calls that wait for a person
        await super().shutdown(sockets)


@contextmanager
def prepared(
    verifier: Verifier, settings: Settings
) -> Iterator[tuple[uvicorn.Server, socket.socket, str]]:
    """A server with its models and index loaded, its listening socket, and its URL."""
    files = tls.find(settings)
    if not (files or is_loopback(settings.host)):
        raise IrisError(
            f"Listening on {settings.host} needs TLS: run `irislatch init --tls`, or set"
            " tls_certificate and tls_key"
        )
    if files:
        from irislatch.service.certificate import names_in

        names = (*settings.host_names, *names_in(files.certificate))
        settings = settings.model_copy(update={"host_names": names})
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    with ExitStack() as stack:
        listener = stack.enter_context(
            socket.create_server((settings.host, settings.port), family=family)
        )
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        kiosk = None
        if settings.camera:
            kiosk = stack.enter_context(Kiosk(verifier, settings, realtime=True))
        stack.enter_context(_purging_hourly(verifier))
        verifier.warm_up()
        service = Service(verifier, settings, kiosk)
        config = uvicorn.Config(
            create_app(service),
            ssl_certfile=files and files.certificate,
            ssl_keyfile=files and files.key,
            log_level="warning",
            access_log=False,  # its paths would outlive an erasure
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=2,
        )
        yield _Server(config, kiosk), listener, tls.base_url(settings, listener.getsockname()[1])


def serve(
    verifier: Verifier, settings: Settings, on_ready: Callable[[str], None] | None = None
) -> None:
    cv2.setNumThreads(1)  # the cores go to whole requests
    # uvicorn passes the signal on when it is done, and the store must still be closed then.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), prepared(verifier, settings) as (server, listener, url):
        print(f"Serving {verifier.store.path} at {url}: see /docs, /kiosk and /console", flush=True)
        if not verifier.admin.keys():
            print("No key can call it yet: run `irislatch keys add --role admin`", flush=True)
        if on_ready:
            on_ready(url)
        server.run([listener])


@contextmanager
def _purging_hourly(verifier: Verifier) -> Iterator[None]:
    """So that a store that nobody uses still sees time pass."""
    stopped = threading.Event()

    def run() -> None:
        while not stopped.wait(PURGE_SECONDS):
            with suppress(IrisError):  # the next decision reports it
                verifier.admin.purge_what_is_due()

    verifier.admin.purge_what_is_due()
    threading.Thread(target=run, name="purge", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
