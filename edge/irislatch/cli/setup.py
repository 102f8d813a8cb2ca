"""From the settings to what a command works with."""

from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

import irislatch

if TYPE_CHECKING:
    from irislatch.core.settings import Settings
    from irislatch.encoding.encoder import Encoder
    from irislatch.identity.verifier import Verifier

config_file = ContextVar[Path | None]("config_file", default=None)


def load_settings(**flags: object) -> "Settings":
    from irislatch.core.settings import Settings

    return Settings.load(config_file.get(), **flags)


def open_encoder(bundle: str | None) -> "Encoder":
    settings = load_settings(bundle=bundle)
    return irislatch.Encoder(
        settings.bundle or "default",
        backend=settings.backend,
        precision=settings.precision,
        liveness=settings.liveness,
    )


def open_verifier(settings: "Settings", one_shot: bool = False) -> "Verifier":
    return irislatch.Verifier(
        settings.store,
        fmr=settings.fmr,
        bundle=settings.bundle,
        key_file=settings.key_file,
        backend=settings.backend,
        precision=settings.precision,
        liveness=settings.liveness,
        one_shot=one_shot,
    )


def open_store(store: Path | None) -> "Verifier":
    return open_verifier(load_settings(store=store))
