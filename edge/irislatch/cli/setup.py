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
        settings.bundle or "default", backend=settings.backend, precision=settings.precision
    )


def open_verifier(settings: "Settings", one_shot: bool = False) -> "Verifier":
    options = settings.model_dump(include={"fmr", "bundle", "key_file", "backend", "precision"})
    return irislatch.Verifier(settings.store, one_shot=one_shot, **options)


def open_store(store: Path | None) -> "Verifier":
    return open_verifier(load_settings(store=store))
