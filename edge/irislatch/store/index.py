"""The store's templates in memory, for searching."""

from irislatch.matching.gallery import Gallery
from irislatch.store.records import Records


class Index:
    def __init__(self) -> None:
        self._gallery = Gallery()
        self._last_template = 0
        self._erasures = 0

    def gallery(self, records: Records) -> Gallery:
        """Keyed by subject, as the store stands in this transaction. Reads only what is new."""
        if (erasures := records.erasures()) != self._erasures:
            self._gallery, self._last_template, self._erasures = Gallery(), 0, erasures
        for stored in records.templates_after(self._last_template):
            self._gallery.add(stored.subject, stored.template)
            self._last_template = stored.id
        return self._gallery
