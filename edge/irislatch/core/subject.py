"""What is known about an enrolled person, and one spelling for each ID."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Literal

from irislatch.core.errors import Eye, IrisError

MAX_LENGTH = 200
# What shows as nothing, besides Unicode's format characters: joiners, fillers and selectors.
UNSEEN = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\ufff0-\ufff8\U000e0000-\U000e0fff]"
)
Expiry = datetime | date | str


@dataclass(frozen=True)
class Consent:
    notice: str  # the version or name of what the person agreed to
    purpose: str | None = None
    given_at: str | None = None  # ISO 8601; the time of recording if left out


@dataclass(frozen=True)
class Subject:
    """Times are ISO 8601, in UTC."""

    subject: str
    eyes: tuple[Eye, ...]
    templates: int
    enrolled_at: str
    last_used_at: str | None  # their last match
    expires_at: str | None
    expired: bool
    consent: Consent | Literal["unknown"]
    locked_for: int  # seconds until the service takes their next attempt


def normalize(text: str, what: str = "A subject ID") -> str:
    """IDs that differ only in Unicode form or outer spaces are the same ID."""
    if not isinstance(text, str):
        raise IrisError(f"{what} must be text, not {type(text).__name__}")
    text = unicodedata.normalize("NFC", text.strip().strip("\ufeff\u200b").strip())
    if not 0 < len(text) <= MAX_LENGTH:
        raise IrisError(f"{what} must have 1 to {MAX_LENGTH} characters, not {len(text)}")
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in text):
        raise IrisError(f"{what} cannot hold control characters: {text!r}")
    return text


def require_fit_for_new_subject(subject: str) -> None:
    """An ID that people can read and type, and that can end a URL."""
    if subject in (".", ".."):
        raise IrisError(f"A subject ID cannot be {subject!r}")
    for letter in subject.replace(" ", ""):
        if unicodedata.category(letter) in ("Cf", "Zs") or UNSEEN.match(letter):
            name = unicodedata.name(letter, "").lower()
            raise IrisError(
                f"A subject ID cannot hold an invisible character or an unusual space: {subject!a}"
                f" has U+{ord(letter):04X} {name}"
            )


def consent_to(notice: str | None, purpose: str | None) -> Consent | None:
    if purpose is not None and notice is None:
        raise IrisError("A purpose needs the consent notice that it belongs to")
    return None if notice is None else Consent(notice, purpose)


def expiry_time(expires: Expiry) -> float | None:
    """A day lasts to its end, and a time with no zone is local. "never" is None."""
    try:
        if isinstance(expires, str):
            if (text := expires.strip().upper()) == "NEVER":
                return None
            parse = date.fromisoformat if len(text) <= 10 else datetime.fromisoformat
            expires = parse(text.replace("Z", "+00:00"))
        moment = expires if isinstance(expires, datetime) else datetime.combine(expires, time.max)
        if 1971 <= moment.year < 9999:
            return moment.timestamp()
    except (ValueError, TypeError):
        pass
    raise IrisError(f"An expiry is like 2030-12-31, 2030-12-31T18:00Z or never, not {expires!r}")
