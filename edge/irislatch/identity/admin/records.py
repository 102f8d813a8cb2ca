"""Read the audit log, and say how long records are kept."""

from irislatch.core.errors import IrisError
from irislatch.identity.admin.base import AdminBase
from irislatch.store.audit import AuditEntry
from irislatch.store.clock import EARLIEST, as_text
from irislatch.store.retention import Purged, Retention, purge_expired, trust_clock


class RecordAdmin(AdminBase):
    def audit(self, *, before: int | None = None, limit: int | None = None) -> list[AuditEntry]:
        with self._store.reading() as records:
            return list(records.audit.entries(before=before, limit=limit))

    def purge(self, *, trust_clock: bool = False) -> int:
        """Purge those whose grace period is over, as every write does. Returns how many."""
        self._store.require_exists()
        with self._store.reading() as records:
            last_entry = records.audit.last_number()
            clock = records.clock
        if trust_clock:
            self._trust_clock()
        elif clock.state != "right":
            raise IrisError(
                f"The clock seems far {clock.state}: it says {as_text(clock.system)}, and this"
                f" store has counted to {as_text(clock.trusted)}. Set it; or, if it is right, pass"
                " --trust-clock"
            )
        self.purge_what_is_due()
        with self._store.reading() as records:
            return records.audit.count("purge", after=last_entry)

    def purge_what_is_due(self) -> None:
        """Whatever the clock's state. A single write takes only so many."""
        results: list[Purged] = []
        while not (results and results[-1].is_all):
            step = [lambda records: results.append(purge_expired(records))]
            self._store.write_in_turns("irislatch", step)
        self._index.refresh()

    def retention(self, audit_days: int | None = None, grace_days: int | None = None) -> Retention:
        asked = {"audit_days": audit_days, "grace_days": grace_days}
        changes = {name: days for name, days in asked.items() if days is not None}
        with self._writing() as records:
            retention = Retention.of(records)._replace(**changes)
            if changes:
                retention.save(records)
            return retention

    def _trust_clock(self) -> None:
        with self._writing() as records:
            clock = records.clock
            if clock.system < EARLIEST:
                raise IrisError("The clock is not set")
            change = f"from {as_text(clock.trusted)} to {as_text(clock.system)}"
            if clock.state == "behind":
                records.marks.forget_read()  # whoever a wrong date purged comes back with a sync
            trust_clock(records)
            records.audit.record("clock_trusted", detail=change)
