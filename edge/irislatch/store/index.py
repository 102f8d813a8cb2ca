"""The store's templates in memory, for searching."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from irislatch.core.template import PACKED, Template
from irislatch.matching.gallery import Gallery
from irislatch.store.file import Store
from irislatch.store.people import place_of
from irislatch.store.records import Records

BATCH = 512  # rows; the memory of larger ones is never given back
IRISES = (
    "SELECT irises.number, person, irises.sealed, enrollment, id, eye"
    " FROM irises CROSS JOIN people ON people.number = person WHERE"
)


Galleries = Mapping[str, Gallery]  # by code ID, with people's numbers as keys


class Index:
    def __init__(self, store: Store, new_gallery: Callable[[], Gallery]) -> None:
        self._store = store
        self._new_gallery = new_gallery
        self._galleries: dict[str, Gallery] = {}
        self._last_iris, self._revision = 0, 0

    def clear(self) -> None:
        while self._galleries:
            self._galleries.popitem()[1].close()
        self._last_iris, self._revision = 0, 0

    @property
    def is_loaded(self) -> bool:
        return bool(self._galleries)

    def load(self) -> Galleries:
        """Ready the store for searching, without holding up other programs' writes."""
        with self._store.reading_between_writes() as records:
            return self.galleries(records)

    def galleries(self, records: Records) -> Galleries:
        """Only what has changed is read. The caller must hold the store's lock.

        A transaction that calls it after writing must `clear` the index if it rolls back.
        """
        if (revision := records.people.revision()) != self._revision:
            try:
                self._catch_up(records)
            except BaseException:
                self.clear()
                raise
            self._revision = revision
        return {code_id: gallery for code_id, gallery in self._galleries.items() if gallery}

    def _catch_up(self, records: Records) -> None:
        query = "SELECT DISTINCT person FROM tombstones WHERE revision > ? AND person NOT NULL"
        erased = records.database.execute(query, [self._revision]) if self.is_loaded else ()
        for (person,) in erased:
            for gallery in self._galleries.values():
                gallery.remove(person)
            self._load(records, "person = ? AND irises.number <= ?", person, self._last_iris)
        newest = self._load(records, "irises.number > ?", self._last_iris)
        self._last_iris = max(self._last_iris, newest)

    def _load(self, records: Records, condition: str, *values: int) -> int:
        cursor, newest = records.database.execute(f"{IRISES} {condition}", values), 0
        while rows := cursor.fetchmany(BATCH):
            by_code = defaultdict(list)
            for _, person, sealed, enrollment, id, eye in rows:
                data = records.key.unseal(sealed, place_of(enrollment, id, eye))
                by_code[data[: PACKED.start]].append((person, data))
            for entries in by_code.values():
                people, stored = zip(*entries, strict=True)
                code = Template.from_bytes(stored[0]).format
                if code.id not in self._galleries:
                    self._galleries[code.id] = self._new_gallery()
                packed = b"".join([data[PACKED] for data in stored])
                self._galleries[code.id].extend(people, packed, code)
            newest = max(newest, max(row[0] for row in rows))
        return newest
