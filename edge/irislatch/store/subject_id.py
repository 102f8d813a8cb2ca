"""One spelling for each subject's ID."""

import unicodedata

from irislatch.errors import IrisError

MAX_LENGTH = 200


def normalize(subject: str) -> str:
    """IDs that differ only in Unicode form or outer spaces are the same ID."""
    if not isinstance(subject, str):
        raise IrisError(f"A subject ID must be text, not {type(subject).__name__}")
    subject = unicodedata.normalize("NFC", subject.strip())
    if not 0 < len(subject) <= MAX_LENGTH:
        raise IrisError(f"A subject ID must have 1 to {MAX_LENGTH} characters, not {len(subject)}")
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in subject):
        raise IrisError(f"A subject ID cannot hold control characters: {subject!r}")
    return subject
