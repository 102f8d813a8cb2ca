"""The service's certificate: the site's own, or a self-signed one beside the store."""

import socket
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from irislatch.errors import IrisError
from irislatch.files import whole_file
from irislatch.service.guard import as_address, machine_names
from irislatch.settings import Settings

# Clients pin it, so it need not lapse, and a kiosk whose clock is unset can still make a good one.
VALID = datetime(2025, 1, 1, tzinfo=timezone.utc), datetime(2049, 12, 31, tzinfo=timezone.utc)


class TlsFiles(NamedTuple):
    certificate: Path
    key: Path


def find(settings: Settings) -> TlsFiles | None:
    files = _paths(settings)
    is_wanted = settings.tls_certificate or settings.tls_key or files.certificate.exists()
    if is_wanted and (missing := [path for path in files if not path.is_file()]):
        raise IrisError(f"TLS needs {missing[0]}, which is missing")
    return files if is_wanted else None


def base_url(settings: Settings, port: int | None = None) -> str:
    address = as_address(settings.host)
    host = "localhost" if address and address.is_unspecified else settings.host
    scheme, host = "https" if find(settings) else "http", f"[{host}]" if ":" in host else host
    return f"{scheme}://{host}:{port or settings.port}"


def ensure(settings: Settings, names: Sequence[str]) -> None:
    """Make a certificate, unless there is one."""
    files = _paths(settings)
    if files.certificate.exists():
        return
    key = ec.generate_private_key(ec.SECP256R1())
    names = list(dict.fromkeys([*names, *machine_names(), "localhost", "127.0.0.1", "::1"]))
    title = f"irislatch on {socket.gethostname()}"[:64]
    owner = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, title)])
    alternatives = [
        x509.IPAddress(a) if (a := as_address(n)) else x509.DNSName(n.encode("idna").decode())
        for n in names
    ]
    certificate = (
        x509.CertificateBuilder(owner, owner, key.public_key(), x509.random_serial_number(), *VALID)
        .add_extension(x509.SubjectAlternativeName(alternatives), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    with whole_file(files.key) as file:
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    with whole_file(files.certificate) as file:
        file.write(certificate.public_bytes(Encoding.PEM))


def _paths(settings: Settings) -> TlsFiles:
    beside = settings.store.absolute()
    return TlsFiles(
        settings.tls_certificate or Path(f"{beside}.crt"),
        settings.tls_key or Path(f"{beside}.tls-key"),
    )
