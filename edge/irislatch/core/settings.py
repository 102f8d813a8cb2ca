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
FILE_VARIABLE = f"{PREFIX}CONFIG"
DEFAULT_FILE = Path("irislatch.toml")


def _relative_to_file(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


def _name_or_folder(bundle: str, info: ValidationInfo) -> str:
    return str(_relative_to_file(Path(bundle), info).absolute()) if "/" in bundle else bundle


def _local_url(url: str) -> str:
    """A name would need a lookup, which has no deadline, and could lead anywhere."""
    parts = urlsplit(url)
    if not parts.hostname:
        raise ValueError("it must start with http:// or https://")
    address = ipaddress.ip_address("127.0.0.1" if parts.hostname == "localhost" else parts.hostname)
    is_local = address.is_private and not (address.is_link_local or address.is_unspecified)
    if parts.scheme not in ("http", "https") or not is_local or parts.port == 0:
        raise ValueError("it must be http(s), to localhost or a private address")
    return url


def _refuse_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def _split_at_commas(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


File = Annotated[Path, AfterValidator(_relative_to_file)]
Count = Annotated[int, BeforeValidator(_refuse_bool)]
Names = Annotated[tuple[str, ...], BeforeValidator(_split_at_commas)]


class Settings(
    BaseModel, frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True
):
    """Only `load` reads the file and the environment, which may name a real store or door."""

    store: File = Path("irislatch.db")
    key_file: File | None = None
    site_key: File | None = None
    bundle: Annotated[str, AfterValidator(_name_or_folder)] | None = None
    fmr: float = Field(default=DEFAULT_FMR, ge=1e-12, le=1e-2)
    liveness: bool = True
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
        file = file or _file_to_read()
        options = {name: value for name, value in flags.items() if value is not None}
        if file is None and not _names_in_environment():
            return cls(**_checked(options, "the options"))  # spares importing pydantic-settings
        return _from_all_sources(file, options)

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


def _from_all_sources(file: Path | None, options: dict[str, Any]) -> Settings:
    from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource

    # Not pydantic-settings' TOML source, which skips a missing file and fails on a byte order mark.
    from_file = _checked(read_toml(file), str(file), file.parent) if file else {}

    class Sources(  # type: ignore[misc]  # only one of its bases is frozen
        BaseSettings,
        Settings,
        frozen=True,
        env_prefix=PREFIX,
        env_ignore_empty=True,
        enable_decoding=False,  # lists are between commas, not in JSON
    ):
        @classmethod
        def settings_customise_sources(
            cls,
            settings_cls: type[BaseSettings],
            init_settings: PydanticBaseSettingsSource,
            env_settings: PydanticBaseSettingsSource,
            dotenv_settings: PydanticBaseSettingsSource,
            file_secret_settings: PydanticBaseSettingsSource,
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            known = env_settings()
            # It passes over a misspelled variable, which must be refused.
            variables = {name: known.get(name) for name in _names_in_environment()}
            from_environment = _checked(variables, f"the environment ({PREFIX}...)")
            from_options = _checked(init_settings(), "the options")
            strongest_first = (from_options, from_environment, from_file)
            return tuple(InitSettingsSource(settings_cls, values) for values in strongest_first)

    return Settings(**dict(Sources(**options)))


def _checked(values: dict[str, Any], origin: str, folder: Path | None = None) -> dict[str, Any]:
    """Each source is validated alone, so that an error can name it."""
    try:
        settings = Settings.model_validate(values, context=folder)
    except ValidationError as error:
        raise IrisError(f"Bad setting in {origin}: {describe_invalid(error)}") from None
    return {name: getattr(settings, name) for name in settings.model_fields_set}


def _file_to_read() -> Path | None:
    if named := os.environ.get(FILE_VARIABLE):
        return Path(named)
    return DEFAULT_FILE if DEFAULT_FILE.exists() else None


def _names_in_environment() -> list[str]:
    return [
        variable.removeprefix(PREFIX).lower()
        for variable, value in os.environ.items()
        if variable.startswith(PREFIX) and variable != FILE_VARIABLE and value
    ]


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomli.loads(read_text(file))
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise IrisError(f"Cannot read {file}: {error}") from error
