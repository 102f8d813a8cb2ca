"""A bundle does not record what it was trained on, so only a test row is known to be unseen."""

from collections.abc import Sequence

from irislatch.datasets.manifest import Sample

EFFECT = "If this bundle was trained or calibrated on them, new people will fare worse than this."


def training_warning(samples: Sequence[Sample]) -> str | None:
    """Why figures from these images may be too good, if they may."""
    training = [sample for sample in samples if sample.split == "train"]
    if training:
        return f"{len(training):,} of the {len(samples):,} images are training rows. {EFFECT}"
    if any(sample.split != "test" for sample in samples):
        return (
            f"The images have no split, so training on this set uses all of them. {EFFECT}"
            " Keep some people out of training with `test` in a manifest's split column."
        )
    return None
