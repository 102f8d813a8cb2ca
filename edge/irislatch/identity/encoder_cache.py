"""The encoders for a store's codes, loaded once."""

import threading
from collections.abc import Callable
from functools import cached_property

from irislatch.core.errors import IrisError
from irislatch.encoding.encoder import Encoder
from irislatch.inference.bundle import Bundle, BundleSource
from irislatch.store.records import Records


class EncoderCache:
    """It follows the store: another process's new bundle or calibration holds at once."""

    def __init__(
        self, bundle: BundleSource | None, new_encoder: Callable[[BundleSource], Encoder]
    ) -> None:
        # Releases change what "default" is, so it must not tie a store to one code.
        self._source = None if bundle == "default" else bundle
        self._new_encoder = new_encoder
        self._by_digest: dict[str, Encoder] = {}
        self._for_new_store: Encoder | None = None
        self._loading = threading.Lock()

    @cached_property
    def named(self) -> Bundle | None:
        """The bundle that the caller asked for, in place of the store's copy."""
        return None if self._source is None else Bundle.load(self._source)

    def current(self, records: Records) -> Encoder:
        """The one for new enrollments."""
        if code_id := records.bundles.current():
            return self.by_code(records)[code_id]
        with self._loading:
            if self._for_new_store is None:
                self._for_new_store = self._new_encoder(self.named or "default")
            return self._for_new_store

    def by_code(self, records: Records) -> dict[str, Encoder]:
        kept = records.bundles.kept()
        if self.named and kept and self.named.code_id not in kept:
            raise IrisError(
                f"The store {records.path} holds code {records.bundles.current()}, not the"
                f" bundle's {self.named.code_id}. `irislatch store upgrade` moves it to a new one"
            )
        with self._loading:
            for code_id, each in kept.items():
                if each.digest not in self._by_digest:
                    self._by_digest[each.digest] = self._load(records, code_id)
            return {code_id: self._by_digest[each.digest] for code_id, each in kept.items()}

    def in_use(self, records: Records, kept: Bundle) -> Bundle:
        """A named bundle stands in for the store's copy of its code, but loosens no threshold."""
        if not self.named or self.named.code_id != kept.code_id or self.named == kept:
            return kept
        self.named.require_same_code(kept, f"the store {records.path}")
        stricter = kept.manifest.calibration.no_looser_than(self.named.manifest.calibration)
        return self.named.with_calibration(stricter)

    def close(self) -> None:
        with self._loading:
            for encoder in filter(None, {self._for_new_store, *self._by_digest.values()}):
                encoder.close()
            self._for_new_store = None
            self._by_digest = {}

    def _load(self, records: Records, code_id: str) -> Encoder:
        bundle = self.in_use(records, records.bundles.load(code_id))
        if self._for_new_store and self._for_new_store.bundle == bundle:
            return self._for_new_store
        return self._new_encoder(bundle)
