"""Where the service's certificate is: the site's own, or a self-signed one beside the store."""

from pathlib import Path
from typing import NamedTuple

from irislatch.core.errors import IrisError
from irislatch.core.settings import Settings
from irislatch.service.origins import as_address


class TlsFiles(NamedTuple):
    certificate: Path
    key: Path


def find(settings: Settings) -> TlsFiles | None:
    files = tls_paths(settings)
    is_wanted = settings.tls_certificate or settings.tls_key or files.certificate.exists()
    if is_wanted and (missing := [path for path in files if not path.is_file()]):
        raise IrisError(f"TLS needs {missing[0]}, which is missing")
    return files if is_wanted else None


def base_url(settings: Settings, port: int | None = None) -> str:
    address = as_address(settings.host)
    host = "localhost" if address and address.is_unspecified else settings.host
    scheme = "https" if find(settings) else "http"
    host = f"[{host}]" if ":" in host else host
    return f"{scheme}://{host}:{port or settings.port}"


def tls_paths(settings: Settings) -> TlsFiles:
    beside = settings.store.absolute()
    return TlsFiles(
        settings.tls_certificate or Path(f"{beside}.crt"),
        settings.tls_key or Path(f"{beside}.tls-key"),
    )
