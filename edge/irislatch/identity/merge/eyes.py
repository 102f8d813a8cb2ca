"""Do templates that two kiosks added to one subject, apart, still belong to one person?"""

from collections.abc import Sequence

from irislatch.core.errors import Eye
from irislatch.identity.agreement import same_eye
from irislatch.identity.probe import Encoders
from irislatch.store.irises import Iris


def unconfirmed_eyes(
    encoders: Encoders,
    added: dict[Eye, list[Iris]],
    shared: set[Eye],
    others: Sequence[Iris],
) -> list[Eye]:
    """Those of one kiosk's added eyes that the other kiosk knows nothing of.

    It knows an eye if both still have a template of that side, against which the added ones were
    checked; or if it has added one itself that matches.
    """
    return [
        eye
        for eye, irises in added.items()
        if eye not in shared and not any(_match(encoders, a, b) for a in irises for b in others)
    ]


def _match(encoders: Encoders, one: Iris, other: Iris) -> bool:
    code = one.template.format
    return code == other.template.format and same_eye(
        encoders[code.id], one.template, other.template
    )
