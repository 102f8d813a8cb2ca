"""Iris verification for kiosks and edge devices."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from irislatch.core.errors import CaptureRejected, EnrollmentConflict, IrisError, UnknownSubject
from irislatch.core.subject import Consent

# ONNX Runtime's builds report to Microsoft, and keep a device ID in the home folder, unless this is
# set before they load. Every way in passes here first, and child processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from irislatch.core.decision import Decision
    from irislatch.core.template import Template
    from irislatch.encoding.encoder import Encoder
    from irislatch.identity.verifier import Verifier
    from irislatch.matching.gallery import Gallery
    from irislatch.matching.pair import compare

__all__ = [
    "CaptureRejected",
    "Consent",
    "Decision",
    "Encoder",
    "EnrollmentConflict",
    "Gallery",
    "IrisError",
    "Template",
    "UnknownSubject",
    "Verifier",
    "compare",
]

# Loaded on first use, so that `irislatch --help` waits for neither Numba nor ONNX Runtime.
_HOMES = {
    "Decision": "core.decision",
    "Encoder": "encoding.encoder",
    "Gallery": "matching.gallery",
    "Template": "core.template",
    "Verifier": "identity.verifier",
    "compare": "matching.pair",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'irislatch' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"irislatch.{_HOMES[name]}"), name)
    return globals()[name]
