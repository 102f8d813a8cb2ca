"""An open store, with the encoders and the search index that go with it."""

import threading
from collections.abc import Callable
from functools import cached_property

from irislatch.core.errors import IrisError, UnknownSubject
from irislatch.core.subject import normalize
from irislatch.encoding.encoder import Encoder
from irislatch.inference.bundle import Bundle, BundleSource
from irislatch.store.file import Store
from irislatch.store.index import Index
from irislatch.store.people import Person
from irislatch.store.records import Records


class Workbench:
    """It follows the store: another process's new bundle or calibration holds at once."""

    def __init__(
        self,
        store: Store,
        index: Index,
        bundle: BundleSource | None,
        new_encoder: Callable[[BundleSource], Encoder],
    ) -> None:
        self.store, self.index = store, index
        # Releases change what "default" is, so it must not tie a store to one code.
        self._source = None if bundle == "default" else bundle
        self._new_encoder = new_encoder
        self._by_digest: dict[str, Encoder] = {}
        self._for_new_store: Encoder | None = None
        self._lock = threading.Lock()

    @cached_property
    def named(self) -> Bundle | None:
        """The bundle that the caller asked for, in place of the store's copy."""
        return None if self._source is None else Bundle.load(self._source)

    def encoder(self, records: Records) -> Encoder:
        """The one for new enrollments."""
        current = records.bundles.current()
        return self.encoders(records)[current] if current else self._new_store_encoder()

    def encoders(self, records: Records) -> dict[str, Encoder]:
        """By code ID."""
        kept = records.bundles.kept()
        if self.named and kept and self.named.code_id not in kept:
            raise IrisError(
                f"The store {self.store.path} holds code {records.bundles.current()}, not the"
                f" bundle's {self.named.code_id}. `irislatch store upgrade` moves it to a new one"
            )
        for code_id, (digest, _) in kept.items():
            if digest not in self._by_digest:
                bundle, first = self.in_use(records.bundles.load(code_id)), self._for_new_store
                same = first if first and first.bundle == bundle else None
                self._by_digest[digest] = same or self._new_encoder(bundle)
        return {code_id: self._by_digest[each.digest] for code_id, each in kept.items()}

    def in_use(self, kept: Bundle) -> Bundle:
        """A named bundle stands in for the store's copy of its code, but loosens no threshold."""
        if not self.named or self.named.code_id != kept.code_id or self.named == kept:
            return kept
        self.named.require_same_code(kept, f"the store {self.store.path}")
        ours, theirs = kept.manifest.calibration, self.named.manifest.calibration
        return self.named.with_calibration(ours.no_looser_than(theirs))

    def person(self, records: Records, subject: str) -> Person:
        if not (person := records.people.find(subject := normalize(subject))):
            raise UnknownSubject(
                f"Unknown subject {subject!r}: not enrolled in {self.store.path.name}"
            )
        return person

    def load_index(self) -> None:
        """Ready the store for searching, without holding up other programs' writes."""
        with self.store.reading() as records:
            self.index.galleries(records)

    def close(self) -> None:
        self.store.close()
        self.index.clear()
        for encoder in filter(None, {self._for_new_store, *self._by_digest.values()}):
            encoder.close()
        self._for_new_store, self._by_digest = None, {}

    def _new_store_encoder(self) -> Encoder:
        with self._lock:
            self._for_new_store = self._for_new_store or self._new_encoder(self.named or "default")
        return self._for_new_store
