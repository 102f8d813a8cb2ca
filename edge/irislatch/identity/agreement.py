"""Which captures show the same eye."""

from collections.abc import Sequence

from irislatch.core.template import Template
from irislatch.encoding.encoder import Encoder
from irislatch.identity.probe import Probe
from irislatch.matching.pair import compare


def same_eye(encoder: Encoder, template: Template, other: Template) -> bool:
    return compare(template, other).distance <= encoder.threshold()


def group_by_eye(encoder: Encoder, probes: Sequence[Probe]) -> list[list[Probe]]:
    """In the order first seen. Two poor captures may agree only through a third."""
    groups = []
    ungrouped = list(probes)
    while ungrouped:
        group: list[Probe] = []
        joining = [ungrouped.pop(0)]
        while joining:
            group.append(joining.pop(0))
            template = group[-1].template(encoder)
            joining += [p for p in ungrouped if same_eye(encoder, template, p.template(encoder))]
            ungrouped = [probe for probe in ungrouped if probe not in joining]
        groups.append(group)
    return groups


def majority(groups: Sequence[list[Probe]]) -> list[Probe]:
    """The group that holds over half. Without one, nobody can say which is the right person."""
    total = sum(map(len, groups))
    return next((group for group in groups if 2 * len(group) > total), [])
