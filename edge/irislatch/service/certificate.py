"""Make a self-signed certificate."""

import socket
from collections.abc import Sequence
from datetime import datetime, timezone

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from irislatch.files import whole_file
from irislatch.service.guard import as_address, machine_names
from irislatch.service.tls import tls_paths
from irislatch.settings import Settings

# Clients pin it, so it need not lapse, and a kiosk whose clock is unset can still make a good one.
VALID = datetime(2025, 1, 1, tzinfo=timezone.utc), datetime(2049, 12, 31, tzinfo=timezone.utc)


def ensure_certificate(settings: Settings, names: Sequence[str]) -> None:
    """Make a certificate, unless there is one."""
    files = tls_paths(settings)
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
