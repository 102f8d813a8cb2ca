"""A secret key in a file: a store's own, or a site's for moving enrollments."""

import hmac
import os
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from irislatch.core.errors import IrisError
from irislatch.core.files import whole_file

KEY_BYTES, NONCE_BYTES = 32, 12


class BrokenSeal(IrisError):
    """The data was changed, moved to another place, or sealed under another key."""


class Key:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._cipher = AESGCM(hmac.digest(secret, b"seal", "sha256"))

    @classmethod
    def create(cls, path: Path) -> "Key":
        key = cls(os.urandom(KEY_BYTES))
        key.save(path)
        return key

    @classmethod
    def load(cls, path: Path) -> "Key":
        try:
            with path.open(encoding="utf-8-sig") as file:
                secret = bytes.fromhex(file.read(1000))
        except OSError as error:
            raise IrisError(f"Cannot read the key {path}: {error.strerror}") from error
        except ValueError:
            secret = b""
        if len(secret) != KEY_BYTES:
            raise IrisError(f"{path} is not a key: it must hold {2 * KEY_BYTES} hex digits")
        return cls(secret)

    @property
    def fingerprint(self) -> bytes:
        return self.tag("fingerprint", "")

    def save(self, path: Path) -> None:
        with whole_file(path, replace=False) as file:
            file.write(f"{self._secret.hex()}\n".encode())

    def seal(self, plain: bytes, place: bytes) -> bytes:
        """Encrypt, bound to a place: the result opens only for the same `place`."""
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plain, place)

    def unseal(self, sealed: bytes, place: bytes) -> bytes:
        try:
            return self._cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], place)
        except (InvalidTag, ValueError, TypeError):
            raise BrokenSeal("an encrypted record is damaged or was tampered with") from None

    def tag(self, purpose: str, text: str) -> bytes:
        """Stands for the text in an index, and tells nothing about it without the key."""
        return hmac.digest(self._secret, f"{purpose}:{text}".encode(), "sha256")[:16]
