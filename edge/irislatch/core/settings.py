"""Settings, from a TOML file, then the environment, then flags."""

import ipaddress
import os
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import tomli
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
)

from irislatch.core.decision import DEFAULT_FMR
from irislatch.core.errors import IrisError, describe_invalid
from irislatch.core.files import read_text

PREFIX = "IRISLATCH_"
DEFAULT_FILE = Path("irislatch.toml")


def _from_its_file(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


def _name_or_folder(bundle: str, info: ValidationInfo) -> str:
    return str(_from_its_file(Path(bundle), info).absolute()) if "/" in bundle else bundle


def _local_url(url: str) -> str:
    """A name would need a lookup, which has no deadline, and could lead anywhere."""
    parts = urlsplit(url)
    address = ipaddress.ip_address(
        "127.0.0.1" if parts.hostname == "localhost" else parts.hostname or ""
    )
    is_local = address.is_private and not (address.is_link_local or address.is_unspecified)
    if parts.scheme not in ("http", "https") or not is_local or parts.port == 0:
        raise ValueError("it must be http(s), to localhost or a private address")
    return url


def _no_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


File = Annotated[Path, AfterValidator(_from_its_file)]
Count = Annotated[int, BeforeValidator(_no_switch)]
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)
]


class Settings(
    BaseModel, frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True
):
    store: File = Path("irislatch.db")
    key_file: File | None = None
    site_key: File | None = None
    bundle: Annotated[str, AfterValidator(_name_or_folder)] | None = None
    fmr: float = Field(default=DEFAULT_FMR, ge=1e-12, le=1e-2)
    backend: Literal["auto", "cpu", "tensorrt"] = "cpu"
    precision: Literal["auto", "fp32", "fp16", "int8", "uint8"] = "auto"

    host: str = Field(default="127.0.0.1", min_length=1)
    port: Count = Field(default=8470, ge=0, le=65535)
    host_names: Names = ()
    tls_certificate: File | None = None
    tls_key: File | None = None
    identify_per_minute: Count = Field(default=120, ge=1)

    camera: str | None = None
    camera_eyes: Count = Field(default=1, ge=1, le=2)
    kiosk_identify: bool = True
    webhook_url: Annotated[str, AfterValidator(_local_url)] | None = None
    webhook_secret: Annotated[SecretStr, Field(min_length=16)] | None = None
    webhook_from_recordings: bool = False

    @classmethod
    def load(cls, file: Path | None = None, **flags: object) -> "Settings":
        """A flag that is None was not given."""
        environment = {
            name.removeprefix(PREFIX).lower(): value
            for name, value in os.environ.items()
            if name.startswith(PREFIX) and value
        }
        named = environment.pop("config", None)
        file = file or (Path(named) if named else DEFAULT_FILE if DEFAULT_FILE.exists() else None)
        layers = [
            cls._checked(read_toml(file), str(file), file.parent) if file else {},
            cls._checked(environment, f"the environment ({PREFIX}...)"),
            cls._checked({k: v for k, v in flags.items() if v is not None}, "the options"),
        ]
        return cls(**{name: value for layer in layers for name, value in layer.items()})

    def required_site_key(self) -> Path:
        if not self.site_key:
            raise IrisError("No site_key is set; `irislatch store site-key FILE` makes one")
        return self.site_key

    def required_webhook_secret(self) -> bytes:
        if not self.webhook_secret:
            raise IrisError("webhook_url needs a webhook_secret")
        return self.webhook_secret.get_secret_value().encode()

    def door_for(self, is_live: bool) -> str | None:
        """The URL that a match at a live camera, or at a recording, calls."""
        return self.webhook_url if is_live or self.webhook_from_recordings else None

    @classmethod
    def _checked(cls, values: Any, origin: str, folder: Path | None = None) -> dict[str, Any]:
        try:
            settings = cls.model_validate(values, context=folder)
        except ValidationError as error:
            raise IrisError(f"Bad setting in {origin}: {describe_invalid(error)}") from None
        return {name: getattr(settings, name) for name in settings.model_fields_set}


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomli.loads(read_text(file))
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise IrisError(f"Cannot read {file}: {error}") from error
