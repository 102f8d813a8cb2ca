"""Go through an export or a backup, in short writes that let decisions through."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial

from irislatch.identity.encoder_cache import EncoderCache
from irislatch.identity.merge.people import PersonMerger, Source
from irislatch.identity.merge.report import MergeReport
from irislatch.store.absent import Absence
from irislatch.store.file import Step, Store
from irislatch.store.index import Index
from irislatch.store.marks import Origin
from irislatch.store.records import Records
from irislatch.store.removals import Erasure, Tombstone
from irislatch.store.revisions import current_revision
from irislatch.store.transfer import Enrolled, Part

LOG_SECONDS = 2  # to wait for erased rows to leave the log; after that, a later write empties it


@dataclass
class Merger:
    store: Store
    index: Index
    encoders: EncoderCache
    actor: str
    source: Source
    report: MergeReport = field(default_factory=MergeReport)
    # While the store holds only what this merge brought, nobody needs to be searched for.
    alone_at_revision: int | None = 0

    def merge(self, parts: Iterable[Part]) -> MergeReport:
        origin = None
        for part in parts:
            origin = origin or part.origin
            if part.bundle:
                self.source.codes.take(self.store, self.actor, part.bundle)
            self.store.write_in_turns(
                self.actor,
                [partial(self._run, step) for step in self._steps(part)],
                before_each=partial(self._get_ready, len(part.people)) if part.people else None,
                undo=self.index.clear,
            )
        assert origin
        self.store.write_in_turns(self.actor, [partial(self._finish, origin)])
        self.store.empty_log(LOG_SECONDS)
        self.index.refresh()
        return self.report

    def _steps(self, part: Part) -> Iterator[Step]:
        yield from (partial(self._take_erasure, each) for each in part.erasures)
        yield from (partial(self._take_tombstone, each) for each in part.tombstones)
        yield from (partial(self._take_absence, each) for each in part.absences)
        yield from (partial(self._take_person, each) for each in part.people)

    def _get_ready(self, people: int) -> None:
        """Whatever is slow to load, before the store is locked."""
        with self.store.reading() as records:
            is_alone = current_revision(records.database) == self.alone_at_revision
            if not is_alone:
                self.encoders.by_code(records)
        if is_alone:
            return
        self.index.load()
        if people > 1:  # the gallery may come to need them in mid-write
            _load_kernels()

    def _run(self, step: Step, records: Records) -> None:
        if current_revision(records.database) != self.alone_at_revision:
            self.alone_at_revision = None
        step(records)
        if self.alone_at_revision is not None:
            self.alone_at_revision = current_revision(records.database)

    def _take_erasure(self, erasure: Erasure, records: Records) -> None:
        if enrollment := records.removals.add_erasure(erasure):
            self._take_tombstone(Tombstone.of_enrollment(enrollment), records, "erase")

    def _take_tombstone(self, tombstone: Tombstone, records: Records, event: str = "drop") -> None:
        if records.removals.add_tombstone(tombstone) is None:
            return
        if tombstone.id == tombstone.enrollment:
            records.audit.record(event, detail=f"{tombstone.id.hex()} by {self.source.event}")
            self.report.erased += 1
        else:
            person = records.people.by_enrollment(tombstone.enrollment)
            records.audit.record(event, person, detail=f"a template, by {self.source.event}")

    def _take_absence(self, theirs: Absence, records: Records) -> None:
        self._people(records).take_absence(theirs)

    def _take_person(self, theirs: Enrolled, records: Records) -> None:
        self._people(records).take_person(theirs)

    def _people(self, records: Records) -> PersonMerger:
        index = self.index if self.alone_at_revision is None else None
        return PersonMerger(records, self.encoders, index, self.source, self.report)

    def _finish(self, origin: Origin, records: Records) -> None:
        """After a conflict or a gap nothing is noted, so the next exchange offers it all again."""
        report = self.report
        report.disputed_expiries = sorted(set(report.disputed_expiries))
        if not self.source.is_restore:
            report.from_a_copy = records.marks.is_from_a_copy(origin)
            read = records.marks.read_up_to(origin)
            if origin.since > read:
                report.missing_since = read
            elif not report.conflicts:
                records.marks.note_read(origin)
        detail = f"from {origin.store}: {report.counts}, {len(report.conflicts)} conflicts"
        records.audit.record(self.source.event, detail=detail)


@cache
def _load_kernels() -> None:
    from irislatch.matching.warm_up import warm_up

    warm_up()
