"""Is this eye already enrolled as someone else?"""

from collections.abc import Callable

from irislatch.core.decision import DEFAULT_FMR, identified, search_fmr
from irislatch.core.template import Template
from irislatch.encoding.encoder import Encoder
from irislatch.identity.probe import Encoders
from irislatch.store.index import Galleries
from irislatch.store.people import Person
from irislatch.store.records import Records


def other_owner(
    records: Records,
    encoders: Encoders,
    galleries: Galleries,
    views: Callable[[Encoder], list[Template]],
    person: Person | None,
) -> Person | None:
    """Whoever else has this eye, on either side. The threshold tightens with the gallery."""
    size = sum(map(len, galleries.values()))
    for code_id, gallery in galleries.items():
        encoder = encoders[code_id]
        templates = views(encoder)
        threshold = encoder.threshold(search_fmr(DEFAULT_FMR, size * len(templates)))
        for template in templates:
            for number in identified(gallery.search(template, top=2, within=threshold), threshold):
                other = records.people.by_number(number)
                if other and (person is None or other.number != person.number):
                    return other
    return None
