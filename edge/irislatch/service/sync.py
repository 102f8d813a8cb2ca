"""Keep kiosks in step: pull from each into this store, then push to each."""

import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import httpx
from pydantic import BaseModel, Field, HttpUrl, SecretStr, TypeAdapter, ValidationError

from irislatch.core.errors import IrisError, describe_invalid
from irislatch.core.settings import File, read_toml
from irislatch.identity.admin import Admin
from irislatch.identity.merge.report import MergeReport
from irislatch.identity.verifier import Verifier
from irislatch.service.origins import is_loopback
from irislatch.store.marks import Position

TIMEOUT = httpx.Timeout(600, connect=5)


class Kiosk(BaseModel, extra="forbid", str_strip_whitespace=True):
    url: HttpUrl
    key: SecretStr
    certificate: File | None = None


class _KioskList(BaseModel, extra="forbid"):
    kiosk: list[Kiosk] = Field(min_length=1)


@dataclass
class SyncResult:
    url: str
    pulled: MergeReport | None = None
    pushed: MergeReport | None = None
    error: str | None = None

    @property
    def has_conflicts(self) -> bool:
        return any(each and each.conflicts for each in (self.pulled, self.pushed))

    def __str__(self) -> str:
        steps = {"from it": self.pulled, "to it": self.pushed, "failed": self.error}
        return "\n".join(f"{self.url}, {name}: {step}" for name, step in steps.items() if step)


def read_kiosks(path: Path) -> list[Kiosk]:
    try:
        kiosks = _KioskList.model_validate(read_toml(path), context=path.parent).kiosk
    except ValidationError as error:
        raise IrisError(f"Cannot read {path}: {describe_invalid(error)}") from None
    for url in (kiosk.url for kiosk in kiosks):
        if url.scheme != "https" and not is_loopback((url.host or "").strip("[]")):
            raise IrisError(f"{url} must be https, or its key would cross the network in the clear")
    return kiosks


def sync(verifier: Verifier, site_key: Path, kiosks: list[Kiosk]) -> list[SyncResult]:
    """One kiosk that is down does not hold up the others."""
    admin = verifier.admin
    results = [SyncResult(str(kiosk.url)) for kiosk in kiosks]
    # Each is asked for once, as a store looks itself over for damage before it answers.
    ours = admin.position()
    positions: dict[str, Position] = {}

    def pull(client: httpx.Client, result: SyncResult) -> None:
        theirs = positions[result.url] = _position_of_another(client, admin)
        since = theirs.read_by(ours)
        with (
            TemporaryFile() as file,
            client.stream("GET", "v1/store/export", params={"since": since}) as answer,
        ):
            file.writelines(_checked(answer).iter_bytes())
            file.seek(0)
            result.pulled = admin.import_changes(file, site_key)

    def push(client: httpx.Client, result: SyncResult) -> None:
        with TemporaryFile() as file:
            admin.export_changes(file, site_key, admin.read_by(positions[result.url]))
            file.seek(0)
            answer = _checked(client.post("v1/store/import", content=file))
        result.pushed = TypeAdapter(MergeReport).validate_json(answer.content)

    for step in (pull, push):
        for kiosk, result in zip(kiosks, results, strict=True):
            if not result.error:
                _try(step, kiosk, result)
    return results


def _try(
    step: Callable[[httpx.Client, SyncResult], None], kiosk: Kiosk, result: SyncResult
) -> None:
    try:
        with httpx.Client(
            base_url=str(kiosk.url),
            headers={"Authorization": f"Bearer {kiosk.key.get_secret_value()}"},
            verify=ssl.create_default_context(cafile=kiosk.certificate),
            timeout=TIMEOUT,
            trust_env=False,
        ) as client:
            step(client, result)
    except (httpx.HTTPError, IrisError, OSError, ValueError) as error:
        result.error = " ".join(str(error).split()) or type(error).__name__


def _position_of_another(client: httpx.Client, admin: Admin) -> Position:
    """If it has our ID, we take a new one. A copy of our file then differs, and we do not."""
    for _ in range(2):
        theirs = Position.model_validate_json(_checked(client.get("v1/store")).content)
        if theirs.store != admin.store_id():
            return theirs
        admin.take_new_id()
    raise IrisError("It has this very store")


def _checked(answer: httpx.Response) -> httpx.Response:
    if not answer.is_success:
        raise IrisError(
            f"It answered {answer.status_code}: {answer.read()[:300].decode(errors='replace')}"
        )
    return answer
