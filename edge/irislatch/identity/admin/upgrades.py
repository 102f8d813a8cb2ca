"""Move a store to new weights."""

from irislatch.encoding.encoder import Encoder
from irislatch.identity.admin.base import AdminBase
from irislatch.inference.bundle import Bundle, BundleSource


class UpgradeAdmin(AdminBase):
    def upgrade(self, bundle: BundleSource = "default") -> str:
        """From now on, enroll with this bundle, and move people to it. Returns its code ID.

        Under a code that the store has, no threshold loosens: either calibration may know better.
        """
        new = Bundle.load(bundle)
        with self._writing() as records:
            if (code_id := new.code_id) in records.bundles.kept():
                ours = records.bundles.load(code_id).manifest.calibration
                new = new.with_calibration(ours.no_looser_than(new.manifest.calibration))
            records.bundles.keep(new, records.people.oldest_format(code_id))
            Encoder(new).close()  # networks that cannot run must not become the store's
            records.bundles.move_to(code_id)
            records.audit.record("upgrade", detail=f"the store, to code {code_id}")
        return code_id

    def left_behind(self) -> list[str]:
        """Who has an eye with no template in the current code."""
        with self._store.reading() as records:
            current = records.bundles.current()
            left = []
            for person in records.people.after():
                eyes = records.people.eyes(person)
                if any((eye, current) not in eyes for eye, _ in eyes):
                    left.append(person.details.subject)
        return sorted(left)

    def finish_upgrade(self) -> int:
        """Drop the old templates of the eyes that have moved. Returns how many."""
        with self._writing() as records:
            rows = records.people.superseded()
            for tombstone in rows:
                records.people.add_tombstone(tombstone)
            records.bundles.drop_unused()
            records.audit.record("upgrade", detail=f"dropped {len(rows)} old templates")
            return len(rows)
