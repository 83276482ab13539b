# SHIM
# mypy: ignore-errors
from benchmark.corpora.splits.clip_sets import LabelledClips as SourceRows  # noqa: F401
from benchmark.corpora.splits.experiments import Source  # noqa: F401


def label_columns(split, space):
    return split.labels
