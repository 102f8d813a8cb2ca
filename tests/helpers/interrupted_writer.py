"""Writes to a store through 200 kills, or until its disk is full. Prints what was committed."""

import itertools
import os
import resource
import signal
import sys
import time

import numpy as np

from helpers.codes import random_template
from helpers.stores import plant
from irislatch import IrisError

store, trial = sys.argv[1:]
rng = np.random.default_rng(0)
templates = [random_template(rng) for _ in range(3)]


def write(prefix):
    for number in itertools.count():
        plant(store, f"{prefix}-{number}", templates)
        os.write(1, f"{prefix}-{number}\n".encode())


if trial == "kills":
    for turn in range(200):
        if not (child := os.fork()):
            try:
                write(turn)
            finally:
                os._exit(1)
        time.sleep(rng.uniform(0, 0.03) * (1 + 9 * (turn % 20 == 19)))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL, "a writer failed by itself"
else:
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (7_000_000, 7_000_000))  # most of it is the bundle
    try:
        write("s")
    except IrisError as error:
        assert "Cannot use the store" in str(error)  # noqa: PT017
