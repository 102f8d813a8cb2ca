"""Move a store to new weights."""

from functools import partial

from irislatch.encoding.encoder import Encoder
from irislatch.identity.admin.base import AdminBase
from irislatch.inference.bundle import Bundle, BundleSource
from irislatch.store.records import Records
from irislatch.store.removals import Tombstone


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
            records.bundles.keep(new, records.irises.oldest_format(code_id))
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
                eyes = {each.eye for each in records.irises.labels(person)}
                if not all(records.irises.has(person, eye, current) for eye in eyes):
                    left.append(person.details.subject)
        return sorted(left)

    def finish_upgrade(self) -> int:
        """Drop the old templates of the eyes that have moved. Returns how many."""

        def drop(tombstone: Tombstone, records: Records) -> None:
            records.removals.add_tombstone(tombstone)

        with self._store.reading() as records:
            old = list(map(Tombstone._make, records.irises.superseded()))
        self._store.write_in_turns(self._actor, [partial(drop, each) for each in old])
        with self._writing() as records:
            records.bundles.drop_unused()
            records.audit.record("upgrade", detail=f"dropped {len(old)} old templates")
        return len(old)
