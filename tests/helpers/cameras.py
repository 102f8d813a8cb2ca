"""A camera that a test steers, behind OpenCV's own interface, with a driver's buffer."""

import threading
import time
from collections import deque
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle

import cv2
import numpy as np

from irislatch import Encoder
from irislatch.camera.sources import Frame, Source
from irislatch.core.settings import Settings
from irislatch.kiosk.kiosk import Kiosk
from irislatch.synthetic.eyes import with_wider_pupil
from irislatch.vision.images import read_gray
from irislatch.vision.pyramid import Pyramid

PERIOD = 0.03


shared_encoder = cache(Encoder)


def living(picture):
    """The frames of a pupil that widens and narrows again."""
    image = read_gray(picture)
    frames = [image] * 5
    for _, sighting, _ in shared_encoder().find(Pyramid(image), expected_eyes=2):
        frames = [with_wider_pupil(f, sighting.boundaries, 0.008 * n) for n, f in enumerate(frames)]
    return frames + frames[-2:0:-1]


class Webcam:
    def __init__(self):
        self.is_plugged, self.is_frozen, self.buffered = True, False, deque()
        self.show(None)
        self._rng = np.random.default_rng(0)

    def show(self, picture):
        """A live person, or with None nobody."""
        self.play([np.full((480, 640), 40, np.uint8)] if picture is None else living(picture))

    def play(self, frames):
        self._scenes = cycle(frames)

    def __call__(self, target, backend, parameters):
        assert (target, backend) == (0, cv2.CAP_V4L2)
        return self

    def isOpened(self):
        return self.is_plugged

    def get(self, name):
        return {cv2.CAP_PROP_FPS: 1 / PERIOD}[name]

    def grab(self):
        if self.buffered:
            self._frame = self._noisy(self.buffered.popleft())
            time.sleep(PERIOD * (len(self.buffered) % 20 == 10))  # as if the reader were preempted
        else:
            scene = next(self._scenes)
            time.sleep(PERIOD)
            self._frame = self._frame if self.is_frozen else self._noisy(scene)
        return self.is_plugged

    def retrieve(self):
        return True, cv2.cvtColor(self._frame, cv2.COLOR_GRAY2BGR)

    def release(self):
        pass

    def _noisy(self, scene):
        return cv2.add(scene, self._rng.integers(0, 2, scene.shape, np.uint8))


@contextmanager
def streaming(webcam):
    """The webcam as Motion JPEG over HTTP, on loopback."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                while webcam.grab():
                    jpeg = cv2.imencode(".jpg", webcam.retrieve()[1])[1].tobytes()
                    kind, length = "Content-Type: image/jpeg", f"Content-Length: {len(jpeg)}"
                    head = f"--frame\r\n{kind}\r\n{length}\r\n\r\n"
                    self.wfile.write(head.encode() + jpeg + b"\r\n")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/eye.mjpg"
        server.shutdown()


def write_film(parent, *pictures):
    """A new folder of frames, which plays at 30 a second."""
    (folder := parent / f"film-{len(list(parent.iterdir()))}").mkdir()
    for number, picture in enumerate(pictures):
        cv2.imwrite(str(folder / f"{number}.bmp"), read_gray(picture))
    return folder


def playing(verifier, pictures, rate=30, **settings):
    """A kiosk whose camera is a recording of these pictures, which may come from a generator."""
    kiosk = Kiosk(verifier, Settings(camera="demo", **settings))
    frames = (Frame(read_gray(each), number / rate) for number, each in enumerate(pictures))
    kiosk.source = Source("pictures", False, lambda: frames)
    return kiosk


def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
