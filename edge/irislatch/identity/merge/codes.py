"""The bundles that come with another store's people."""

from irislatch.core.errors import EnrollmentConflict, IrisError
from irislatch.core.template import CodeFormat
from irislatch.inference.bundle import Bundle
from irislatch.store.file import Store
from irislatch.store.records import Records


class IncomingCodes:
    def __init__(self) -> None:
        self._formats: dict[str, CodeFormat] = {}  # ours, by code ID
        self._mismatches: dict[str, str] = {}  # how their code differs, by its ID

    def take(self, store: Store, actor: str, files: dict[str, bytes]) -> None:
        """The store keeps its own copy of a code, whose thresholds are for its own camera."""
        theirs = Bundle.read(files.__getitem__, "the import")
        with store.reading() as records:
            ours = records.bundles.intact(theirs.code_id)
        if ours is None:
            with store.writing(actor) as records:
                if theirs.code_id in records.bundles.kept():
                    records.audit.record("mend", detail=f"the bundle of code {theirs.code_id}")
                records.bundles.write(ours := theirs)
        self._formats[theirs.code_id] = ours.manifest.code
        try:
            theirs.require_same_code(ours, "this store")
        except IrisError as error:  # its people are left out, but erasures must still arrive
            self._mismatches[theirs.code_id] = str(error)

    def require_ours(self, records: Records, code: CodeFormat) -> None:
        if code.id in self._mismatches:
            raise EnrollmentConflict(self._mismatches[code.id])
        if code.id not in self._formats:  # the other store's copy is damaged
            if not (ours := records.bundles.intact(code.id)):
                raise EnrollmentConflict(f"neither store has a whole bundle of code {code.id}")
            self._formats[code.id] = ours.manifest.code
        if code != self._formats[code.id]:
            raise EnrollmentConflict(f"a template does not have the geometry of code {code.id}")
