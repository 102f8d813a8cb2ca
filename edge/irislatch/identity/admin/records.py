"""Read the audit log, and say how long records are kept."""

from irislatch.core.errors import IrisError
from irislatch.identity.admin.base import AdminBase
from irislatch.store.audit import AuditEntry
from irislatch.store.clock import EARLIEST
from irislatch.store.records import Retention


class RecordAdmin(AdminBase):
    def audit(self, *, before: int | None = None, limit: int | None = None) -> list[AuditEntry]:
        with self._store.reading() as records:
            return list(records.audit.entries(before=before, limit=limit))

    def purge(self, *, trust_clock: bool = False) -> int:
        """Erase those whose grace period is over, as every write does. Returns how many."""
        if trust_clock:
            with self._writing() as records:
                if (now := records.clock.system) < EARLIEST:
                    raise IrisError("The clock is not set")
                records.audit.record("clock_trusted")
                records.trust_clock(now)
        with self._writing() as records:
            if (state := records.clock.state) != "right":
                raise IrisError(
                    f"Nothing was purged: the clock seems far {state} since this store's last use."
                    " Set it; or, if it is right, pass --trust-clock"
                )
            return records.purge_expired()

    def retention(self, audit_days: int | None = None, grace_days: int | None = None) -> Retention:
        with self._writing() as records:
            if audit_days is not None or grace_days is not None:
                records.set_retention(audit_days, grace_days)
            return records.retention()
