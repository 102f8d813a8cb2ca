"""An open store, with the encoders and the search index that go with it."""

import threading
from collections.abc import Callable

from irislatch.encoder import Encoder
from irislatch.errors import IrisError, UnknownSubject
from irislatch.inference.bundle import BundleSource
from irislatch.store.file import Store
from irislatch.store.index import Index
from irislatch.store.people import Person
from irislatch.store.records import Records
from irislatch.subject import normalize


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
        self._bundle, self._new_encoder = bundle, new_encoder
        self._by_digest: dict[str, Encoder] = {}
        self._given: Encoder | None = None
        self._lock = threading.Lock()

    def encoder(self, records: Records) -> Encoder:
        """The one for new enrollments."""
        current = records.bundles.current()
        return self.encoders(records)[current] if current else self._given_encoder()

    def encoders(self, records: Records) -> dict[str, Encoder]:
        """By code ID. A bundle that the caller named stands in for the store's copy."""
        kept, encoders = records.bundles.kept(), {}
        if self._bundle is not None:
            given = self._given_encoder()
            if kept and given.code_id not in kept:
                raise IrisError(
                    f"The store {self.store.path} holds code {records.bundles.current()}, not the"
                    f" bundle's {given.code_id}. `irislatch store upgrade` moves it to a new one"
                )
            encoders[given.code_id] = given
        for code_id in kept.keys() - encoders.keys():
            if (digest := kept[code_id].digest) not in self._by_digest:
                bundle = records.bundles.load(code_id)
                same = self._given if self._given and self._given.bundle == bundle else None
                self._by_digest[digest] = same or self._new_encoder(bundle)
            encoders[code_id] = self._by_digest[digest]
        return encoders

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
        for encoder in filter(None, {self._given, *self._by_digest.values()}):
            encoder.close()
        self._given, self._by_digest = None, {}

    def _given_encoder(self) -> Encoder:
        with self._lock:
            self._given = self._given or self._new_encoder(self._bundle or "default")
        return self._given
