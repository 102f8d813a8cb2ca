"""A secret key in a file: a store's own, or a site's for moving enrollments."""

import hmac
import os
from collections.abc import Sequence
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from irislatch.core.errors import IrisError
from irislatch.core.files import whole_file

KEY_BYTES = 32
NONCE_BYTES = 12
TAG_BYTES = 16
MAX_FILE_CHARACTERS = 100_000


class BrokenSeal(IrisError):
    """The data was changed, moved to another place, or sealed under another key."""


class Key:
    """A changed key keeps the secrets before it, oldest first, so older backups still open.

    Only the newest seals. A tag passes through them all, so that it can be carried over to a
    changed key without the text that it stands for.
    """

    def __init__(self, secrets: Sequence[bytes]) -> None:
        self._secrets = tuple(secrets)
        self._cipher = AESGCM(hmac.digest(secrets[-1], b"seal", "sha256"))
        self.fingerprint = self.tag("fingerprint", "")

    @classmethod
    def new(cls) -> "Key":
        return cls([os.urandom(KEY_BYTES)])

    @classmethod
    def create(cls, path: Path, *, replace: bool = False) -> "Key":
        key = cls.new()
        key.save(path, replace=replace)
        return key

    @classmethod
    def load(cls, path: Path) -> "Key":
        try:
            with path.open(encoding="utf-8-sig") as file:
                data = bytes.fromhex(file.read(MAX_FILE_CHARACTERS))
        except OSError as error:
            raise IrisError(f"Cannot read the key {path}: {error.strerror}") from error
        except ValueError:
            data = b""
        if not data or len(data) % KEY_BYTES:
            raise IrisError(f"{path} is not a key: it must hold {2 * KEY_BYTES} hex digits")
        return cls([data[start : start + KEY_BYTES] for start in range(0, len(data), KEY_BYTES)])

    def save(self, path: Path, *, replace: bool = False) -> None:
        with whole_file(path, replace=replace) as file:
            file.writelines(f"{secret.hex()}\n".encode() for secret in self._secrets)

    def changed(self) -> "Key":
        return Key([*self._secrets, os.urandom(KEY_BYTES)])

    def as_it_was(self, fingerprint: bytes) -> "Key | None":
        """This key, or the earlier one that had the fingerprint."""
        earlier = (Key(self._secrets[:count]) for count in range(len(self._secrets), 0, -1))
        return next((key for key in earlier if key.fingerprint == fingerprint), None)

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
        return _hashed(f"{purpose}:{text}".encode(), self._secrets)

    def carry_over(self, tag: bytes, earlier: "Key") -> bytes:
        """Our tag for the text to which an earlier key gave this one."""
        return _hashed(tag, self._secrets[len(earlier._secrets) :])


def _hashed(data: bytes, secrets: Sequence[bytes]) -> bytes:
    for secret in secrets:
        data = hmac.digest(secret, data, "sha256")[:TAG_BYTES]
    return data
