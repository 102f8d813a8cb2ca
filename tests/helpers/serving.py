"""A real service, and a real door, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx

from irislatch import Verifier
from irislatch.core.settings import Settings
from irislatch.service.server import prepared

SECRET = "a secret for the door"


@contextmanager
def running(store, verify=True, **settings):
    with Verifier(store) as verifier:
        with verifier.store.writing("test") as records:
            keys = {role: records.api_keys.add(role)[1] for role in ("admin", "verify", "kiosk")}
        with prepared(verifier, Settings(store=store, port=0, **settings)) as (server, socket, url):
            thread = threading.Thread(target=server.run, args=[[socket]])
            thread.start()
            bearers = {role: {"Authorization": f"Bearer {key}"} for role, key in keys.items()}
            clients = {
                role: httpx.Client(
                    base_url=url, headers=headers, verify=verify, trust_env=False, timeout=60
                )
                for role, headers in (bearers | {"nobody": {}}).items()
            }
            try:
                yield SimpleNamespace(
                    url=url, keys=keys, verifier=verifier, app=server.config.app, **clients
                )
            finally:
                for client in clients.values():
                    client.close()
                server.should_exit = True
                thread.join()


@contextmanager
def door(status=200):
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            calls.append(SimpleNamespace(body=body, event=json.loads(body), headers=self.headers))
            self.send_response(status)
            self.send_header("Location", "/again")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/open"
        yield SimpleNamespace(calls=calls, settings={"webhook_url": url, "webhook_secret": SECRET})
        server.shutdown()
