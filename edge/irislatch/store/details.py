"""What is known of a person, in fields that kiosks can change apart and merge in any order."""

import hashlib
import secrets
from typing import Generic, TypeVar

from pydantic import BaseModel

from irislatch.core.subject import Consent
from irislatch.store.clock import as_text

Value = TypeVar("Value")
UNORDERED = "old-"  # starts the ID of a change from before changes said what they replace


class Changes(BaseModel, Generic[Value], frozen=True):
    """One field. Each change has a random ID, and replaces those that its kiosk knew of.

    So several stand only if they were made apart, and neither clocks nor counts play a part.
    """

    standing: dict[str, Value] = {}
    replaced: frozenset[str] = frozenset()

    def changed_to(self, value: Value) -> "Changes[Value]":
        replaced = self.replaced.union(self.standing)
        return type(self)(standing={secrets.token_hex(8): value}, replaced=replaced)

    def merged(self, other: "Changes[Value]") -> "Changes[Value]":
        replaced = self.replaced | other.replaced
        both = self.standing | other.standing
        standing = {id: value for id, value in both.items() if id not in replaced}
        return type(self)(standing=standing, replaced=replaced)

    def without_unordered(self) -> "Changes[Value]":
        ordered = {id: value for id, value in self.standing.items() if not id.startswith(UNORDERED)}
        return type(self)(standing=ordered, replaced=self.replaced)


Expiries = Changes[float | None]
Consents = Changes[Consent]


def earliest(expiries: Changes[float | None]) -> float | None:
    """Of changes made apart, the one that shuts the door first holds."""
    return min((each for each in expiries.standing.values() if each is not None), default=None)


def latest(expiries: Changes[float | None]) -> float | None:
    """But nobody is purged while any of them would let them in."""
    moments = list(expiries.standing.values())
    return None if None in moments else max(filter(None, moments), default=None)


def dates(expiries: Changes[float | None]) -> dict[str, float | None]:
    """The standing changes that end access at some time, by their IDs."""
    return {id: moment for id, moment in expiries.standing.items() if moment is not None}


def restricted(expiries: Changes[float | None], by: Changes[float | None]) -> Changes[float | None]:
    """With those dates of another enrollment that it has not replaced.

    Having no expiry of its own then counts as "never", so that another's date purges nobody.
    """
    new = {id: moment for id, moment in dates(by).items() if id not in expiries.replaced}
    if not new:
        return expiries
    own = expiries.standing or {"never": None}
    return Expiries(standing=new | own, replaced=expiries.replaced)


class Details(BaseModel, frozen=True):
    subject: str
    enrolled_at: float
    consents: Changes[Consent] = Consents()
    expiries: Changes[float | None] = Expiries()
    duplicate_allowed: bool = False
    after_erasures: frozenset[str] = frozenset()  # the erasures of this ID that it came after

    @property
    def expires_at(self) -> float | None:
        return earliest(self.expiries)

    @property
    def consent(self) -> Consent | None:
        """Of changes made apart, the one that was given last."""
        standing = sorted(self.consents.standing.items())
        return max((each for _, each in standing), key=_time_given, default=None)

    def with_fields(self, **fields: object) -> "Details":
        return self.model_copy(update=fields)

    def merged(self, other: "Details") -> "Details":
        """A field that can change after the enrollment must be here, or it will not sync."""
        return self.with_fields(
            consents=self.consents.merged(other.consents),
            expiries=self.expiries.merged(other.expiries),
            duplicate_allowed=self.duplicate_allowed or other.duplicate_allowed,
        )

    def describe_change(self, new: "Details") -> str:
        """For the audit log, which is not encrypted, and so does not say what the consent is."""
        changes = []
        if new.expires_at != self.expires_at:
            changes.append(f"expiry from {_day(self.expires_at)} to {_day(new.expires_at)}")
        if new.consent != self.consent:
            changes.append("consent")
        return "; ".join(changes)


def id_digest(subject: str) -> str:
    """The same in every store. Stores keep it only sealed, or as a keyed hash."""
    return hashlib.sha256(subject.encode()).hexdigest()[:32]


def _time_given(consent: Consent) -> str:
    return consent.given_at or ""


def _day(moment: float | None) -> str:
    return "never" if moment is None else as_text(moment)
