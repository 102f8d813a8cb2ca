"""Make a self-signed certificate, and read a certificate's names."""

import socket
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from irislatch.core.errors import IrisError
from irislatch.core.files import whole_file
from irislatch.core.settings import Settings
from irislatch.service.origins import as_address, machine_names
from irislatch.service.tls import tls_paths

# Clients pin it, so it need not lapse, and a kiosk whose clock is unset can still make a good one.
VALID = datetime(2025, 1, 1, tzinfo=timezone.utc), datetime(2049, 12, 31, tzinfo=timezone.utc)


def names_in(certificate: Path) -> list[str]:
    try:
        extensions = x509.load_pem_x509_certificate(certificate.read_bytes()).extensions
    except ValueError:
        raise IrisError(f"{certificate} is not a certificate in PEM form") from None
    found = [each.value for each in extensions if each.oid == x509.SubjectAlternativeName.oid]
    return [str(name.value) for names in found for name in names]


def ensure_certificate(settings: Settings, asked: Sequence[str]) -> None:
    """Make a certificate, unless there is one. Callers may have pinned that, so it stays."""
    files = tls_paths(settings)
    if files.certificate.exists():
        has = names_in(files.certificate)
        if missing := [name for name in asked if str(_entry(name).value) not in has]:
            raise IrisError(
                f"{files.certificate} is not for {missing[0]}. Delete it, run this again with every"
                " name, and give callers the new one"
            )
        return
    key = ec.generate_private_key(ec.SECP256R1())
    names = [*asked, *settings.host_names, *machine_names(), "localhost", "127.0.0.1", "::1"]
    title = f"irislatch on {socket.gethostname()}"[:64]
    owner = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, title)])
    alternatives = list(dict.fromkeys(map(_entry, names)))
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


def _entry(name: str) -> x509.GeneralName:
    if address := as_address(name):
        return x509.IPAddress(address)
    return x509.DNSName(name.lower().encode("idna").decode())
