"""The store's templates in memory, for searching."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from irislatch.core.template import PACKED, Template
from irislatch.matching.gallery import Gallery
from irislatch.store.file import Store
from irislatch.store.irises import SEALED_IRISES, place_of
from irislatch.store.key import BrokenSeal
from irislatch.store.records import Records
from irislatch.store.revisions import current_revision

BATCH = 512  # rows; the memory of larger ones is never given back

Galleries = Mapping[str, Gallery]  # by code ID, with people's numbers as keys


class Index:
    def __init__(self, store: Store, new_gallery: Callable[[], Gallery]) -> None:
        self._store = store
        self._new_gallery = new_gallery
        self._galleries: dict[str, Gallery] = {}
        self._revision = 0
        self._unsearched: dict[str, Template] = {}  # a probe for each gallery that has grown

    def clear(self) -> None:
        while self._galleries:
            self._galleries.popitem()[1].close()
        self._revision = 0

    @property
    def is_loaded(self) -> bool:
        return bool(self._galleries)

    def load(self) -> Galleries:
        """Ready the store for searching, without holding up other programs' writes."""
        with self._store.reading_between_writes() as records:
            galleries = self.galleries(records)
            unsearched, self._unsearched = self._unsearched, {}
        for code_id, template in unsearched.items():
            if code_id in galleries:  # a first search loads kernels, which no write should wait for
                galleries[code_id].search(template, top=1)
        return galleries

    def refresh(self) -> None:
        """If it is loaded, so that what was erased leaves this process's memory too."""
        if self.is_loaded:
            self.load()

    def galleries(self, records: Records) -> Galleries:
        """Only what has changed is read. The caller must hold the store's lock.

        A transaction that calls it after writing must `clear` the index if it rolls back.
        """
        if (revision := current_revision(records.database)) != self._revision:
            try:
                self._catch_up(records)
            except BaseException:
                self.clear()
                raise
            self._revision = revision
        return {code_id: gallery for code_id, gallery in self._galleries.items() if gallery}

    def _catch_up(self, records: Records) -> None:
        query = "SELECT DISTINCT person FROM lost_irises WHERE revision > ?"
        lost = records.database.execute(query, [self._revision]) if self.is_loaded else ()
        for (person,) in lost:
            for gallery in self._galleries.values():
                gallery.remove(person)
            self._load(records, "person = ? AND irises.number <= ?", person, self._revision)
        self._load(records, "irises.number > ?", self._revision)

    def _load(self, records: Records, condition: str, *values: int) -> None:
        """A damaged template is passed over, so that everyone else is still found."""
        cursor = records.database.execute(f"{SEALED_IRISES} WHERE {condition}", values)
        while rows := cursor.fetchmany(BATCH):
            by_code = defaultdict(list)
            for _, person, sealed, enrollment, id, eye in rows:
                try:
                    data = records.key.unseal(sealed, place_of(enrollment, id, eye))
                except BrokenSeal:
                    continue
                by_code[data[: PACKED.start]].append((person, data))
            for entries in by_code.values():
                people, stored = zip(*entries, strict=True)
                first = Template.from_bytes(stored[0])
                code = first.format
                if code.id not in self._galleries:
                    self._galleries[code.id] = self._new_gallery()
                packed = b"".join([data[PACKED] for data in stored])
                self._galleries[code.id].extend(people, packed, code)
                self._unsearched[code.id] = first
