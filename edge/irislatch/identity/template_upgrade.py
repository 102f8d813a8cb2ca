"""Move people to new weights, one strong match at a time."""

from irislatch.identity.decide import Match
from irislatch.identity.probe import Encoders
from irislatch.matching.pair import compare
from irislatch.store.irises import Iris
from irislatch.store.records import Records
from irislatch.store.schema import new_id

STRONG_FMR = 1e-10  # a match must be this sure to become a template


def upgrade_template(records: Records, encoders: Encoders, match: Match, chances: int) -> None:
    """After a strong match in a retiring code, keep this eye in the current one too."""
    person, probe, iris = match
    old = iris.template.format.id
    new = records.bundles.current() or old
    if not records.bundles.kept()[old].retiring or records.irises.has(person, iris.eye, new):
        return
    # The frame that is stored must be that sure by itself, and not only in an average.
    distance = compare(probe.stages(encoders[old]).template, iris.template).distance
    if distance > encoders[old].threshold(STRONG_FMR / chances):
        return
    stages = probe.stages(encoders[new])
    if not stages.quality.flaw(to_enroll=True):
        records.irises.add(person, [Iris(new_id(), iris.eye, stages.template)])
        records.audit.record("upgrade", person, detail=f"{iris.eye} eye, to code {new}")
