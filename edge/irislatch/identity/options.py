"""What a caller asks of an enrollment, besides the ID and the images."""

from dataclasses import dataclass, replace

from irislatch.core.errors import IrisError
from irislatch.core.subject import Consent, Expiry, expiry_time, normalize
from irislatch.store.clock import as_text
from irislatch.store.details import Details


@dataclass(frozen=True)
class EnrollOptions:
    """What is None stays as it is."""

    consent: Consent | str | None = None
    expires: Expiry | None = None
    add: bool = False
    replace: bool = False
    allow_duplicate: bool = False
    amend: bool = True  # the consent and expiry also hold for a subject who is already enrolled
    allow_erased: bool = True

    def __post_init__(self) -> None:
        if self.add and self.replace:
            raise IrisError("Choose add or replace, not both")
        self.applied_to(Details(subject="", enrolled_at=0), 0)  # refuses bad values early

    def applied_to(self, details: Details, now: float) -> Details:
        """An expiry is a change even if it is the same, as another kiosk may have moved it."""
        if self.expires is not None:
            details = details.with_fields(
                expiries=details.expiries.changed_to(expiry_time(self.expires))
            )
        if self.consent is not None:
            consent = _cleaned(self.consent)
            known = details.consent
            if not known or consent not in (known, replace(known, given_at=None)):
                dated = replace(consent, given_at=consent.given_at or as_text(now))
                details = details.with_fields(consents=details.consents.changed_to(dated))
        return details


def _cleaned(consent: Consent | str) -> Consent:
    given = consent if isinstance(consent, Consent) else Consent(consent)
    purpose = given.purpose and normalize(given.purpose, "A purpose")
    time = given.given_at and normalize(given.given_at, "A time")
    return Consent(normalize(given.notice, "A consent notice"), purpose, time)
