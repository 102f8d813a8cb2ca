"""Change a store's thresholds, and go back. Each change is on the record, and holds at once."""

from irislatch.core.calibration import Calibration
from irislatch.core.decision import DEFAULT_FMR
from irislatch.core.errors import IrisError
from irislatch.identity.admin.base import AdminBase
from irislatch.inference.bundle import SHIPPED, Bundle, BundleSource
from irislatch.store.records import Records


class Thresholds(AdminBase):
    def stored(self) -> dict[str, Calibration]:
        """By code ID."""
        with self._store.reading() as records:
            bundles = map(records.bundles.load, records.bundles.kept())
            return {bundle.code_id: bundle.manifest.calibration for bundle in bundles}

    def in_effect(self, code_id: str, calibration: Calibration) -> Calibration:
        """What decisions would use if the store had this one: a named bundle may be stricter."""
        with self._store.reading() as records:
            changed = self._kept(records, code_id).with_calibration(calibration)
            return self._encoders.in_use(records, changed).manifest.calibration

    def set(self, code_id: str, calibration: Calibration) -> None:
        with self._writing() as records:
            kept = self._kept(records, code_id)
            records.bundles.keep(kept.with_calibration(calibration))
            records.audit.record("calibrate", detail=_describe_change(kept, calibration))

    def way_back(self, bundle: BundleSource | None = None) -> tuple[str, Calibration]:
        """A code ID, and its calibration before the last change; or that of the given bundle.

        Where no change is on record, it is the one that the code's bundle came with. The current
        code comes first, and then those that people have yet to move from.
        """
        self._store.require_exists()
        with self._store.reading() as records:
            if bundle is not None and bundle != "default":
                return self._as_in(records, Bundle.load(bundle))
            current = self._kept(records, records.bundles.current()).code_id
            older = [code_id for code_id in records.bundles.kept() if code_id != current]
            ways = {
                code_id: self._earlier(records, code_id, to_first=bundle is not None)
                for code_id in (current, *older)
            }
            for code_id, earlier in ways.items():
                if earlier and earlier != self._kept(records, code_id).manifest.calibration:
                    return code_id, earlier
        if unchanged := ways[current]:
            return current, unchanged
        raise IrisError(
            f"No shipped bundle has the store's code {current}: name the one to go back to with"
            " --bundle"
        )

    def go_back_to(self, code_id: str, calibration: Calibration) -> None:
        with self._writing() as records:
            change = _describe_change(self._kept(records, code_id), calibration)
            records.bundles.go_back_to(code_id, calibration)
            records.audit.record("calibrate", outcome="undone", detail=change)

    def _earlier(self, records: Records, code_id: str, to_first: bool) -> Calibration | None:
        if not to_first and (earlier := records.bundles.earlier_calibrations(code_id)):
            return earlier[-1]
        for candidate in (*map(Bundle.load, SHIPPED), self._encoders.named):
            if candidate and candidate.code_id == code_id:
                return self._as_in(records, candidate)[1]
        return None

    def _as_in(self, records: Records, original: Bundle) -> tuple[str, Calibration]:
        original.require_same_code(self._kept(records, original.code_id), "the store")
        return original.code_id, original.manifest.calibration

    def _kept(self, records: Records, code_id: str | None) -> Bundle:
        if code_id is None:
            raise IrisError("The store has no bundle yet: enroll someone, or run `irislatch init`")
        if code_id not in records.bundles.kept():
            raise IrisError(f"The store {self._store.path} does not hold code {code_id}")
        return records.bundles.load(code_id)


def _describe_change(kept: Bundle, new: Calibration) -> str:
    before = kept.manifest.calibration.threshold(DEFAULT_FMR)
    after = new.threshold(DEFAULT_FMR)
    return f"{kept.code_id}, default threshold from {before:.4f} to {after:.4f}"
