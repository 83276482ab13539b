"""Which of a study's labels some rows have, and what is said of those that they lack."""

import math
from collections import Counter
from collections.abc import Collection
from typing import Literal

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.rows import Corpus, Row
from benchmark.support.errors import Problems, suggest
from benchmark.support.wording import counted, listing, unique

_MOST_CLASSES_NAMED = 20


def labelled(rows: list[Row]) -> list[Row]:
    """Those that can be trained on, though their raters may tie."""
    return [row for row in rows if row.shares or not all(map(math.isnan, row.labels))]


def scorable(rows: list[Row], space: LabelSpace) -> list[Row]:
    return [row for row in rows if row.emotion in space.classes or not all(map(math.isnan, row.labels))]


def labels_in(rows: list[Row], space: LabelSpace) -> LabelSpace:
    """The part of `space` that these can be scored on. A class must be some clip's majority."""
    emotions = {row.emotion for row in rows}
    rated = (
        name for at, name in enumerate(space.attributes) if not all(math.isnan(r.labels[at]) for r in rows)
    )
    return LabelSpace(tuple(rated), tuple(name for name in space.classes if name in emotions))


def taught_by(rows: list[Row], space: LabelSpace) -> LabelSpace:
    """The part of `space` that these are trained on. Any vote for a class counts."""
    voted = {at for shares in {row.shares for row in rows} for at, share in enumerate(shares) if share}
    return LabelSpace(labels_in(rows, space).attributes, tuple(space.classes[at] for at in sorted(voted)))


def learnable(parts: Collection[LabelSpace]) -> LabelSpace:
    """What can be learnt from sources with these labels, together. One class alone teaches nothing."""
    attributes = unique(name for part in parts for name in part.attributes)
    classes = unique(name for part in parts for name in part.classes)
    return LabelSpace(tuple(attributes), tuple(classes) if len(classes) > 1 else ())


def why_untestable(learnt: LabelSpace, tested: LabelSpace) -> str:
    """Empty if something could be scored, and for clips with no labels, which are there to be predicted."""
    if not learnt.width:
        return "its source has a single class, so there is nothing to learn. Add clips with other labels."
    shared = set(learnt.attributes) & set(tested.attributes) or set(learnt.classes) & set(tested.classes)
    if shared or not tested.width:
        return ""
    return (
        f"it is rated for {listing(tested.columns)} only, and the source for {listing(learnt.columns)} only, "
        "so nothing could be scored. Choose another source, or remove these ratings to get predictions alone."
    )


def class_counts(rows: list[Row]) -> dict[str, int]:
    """The commonest first."""
    counts = Counter(row.emotion for row in rows if row.emotion)
    return dict(sorted(counts.items(), key=lambda entry: (-entry[1], entry[0])))


def check_variance(corpus: Corpus, rows: list[Row], split: str) -> None:
    if not corpus.labels_ok:
        return
    for place, name in enumerate(corpus.space.attributes):
        if len({row.labels[place] for row in rows if not math.isnan(row.labels[place])}) == 1:
            remedy = "Add clips with other ratings, or empty the column"
            corpus.complain(f"{name} has no variance in {split}, so CCC is undefined. {remedy}.")


def check_train_and_dev(corpus: Corpus, train: list[Row], dev: list[Row]) -> None:
    check_variance(corpus, train, "train")
    check_variance(corpus, dev, "dev")
    if not (dev and corpus.labels_ok):
        return
    in_train, in_dev = taught_by(train, corpus.space), labels_in(dev, corpus.space)
    if unrated := sorted(set(in_train.attributes) - set(in_dev.attributes)):
        corpus.complain(
            f"dev has no ratings of {' or '.join(unrated)}, which train has. Rate some dev clips."
        )
    if in_train.classes and not in_dev.classes:
        corpus.complain("no dev clip has one of the study's classes as its majority. Label some dev clips.")
    elif lacking := [name for name in in_train.classes if name not in in_dev.classes]:
        corpus.notes.append(f"Dev lacks {listing(lacking)}, which train has.")


def note_lacking_classes(corpus: Corpus, rows: list[Row], role: Literal["training", "test"]) -> None:
    """Not a warning: the report finds this in the results, and says there what it does to them."""
    present = (taught_by if role == "training" else labels_in)(rows, corpus.space)
    if rows and (lacking := lacking_classes(corpus, present)):
        corpus.notes.append(f"Its {role} clips lack {lacking}.")


def lacking_classes(corpus: Corpus, present: LabelSpace) -> str:
    return listing(
        (name for name in corpus.space.classes if name not in present.classes), _MOST_CLASSES_NAMED
    )


def note_other_classes(corpus: Corpus) -> None:
    counts = class_counts(corpus.rows)
    others = {name: clips for name, clips in counts.items() if name not in corpus.space.classes}
    if corpus.space.classes and others:
        each = listing((f"{name} ({clips:,})" for name, clips in others.items()), _MOST_CLASSES_NAMED)
        corpus.notes.append(
            f"Of a class outside the study, which is neither trained on nor scored: "
            f"{counted(sum(others.values()), 'clip')}, of {each}."
        )


def forgotten_classes(rows: list[Row], space: LabelSpace) -> str:
    """The line that a recipe lacks, if these rows have classes and no label that it asks for."""
    found = sorted(class_counts(rows))
    if space.classes or len(found) < 2 or labelled(rows):
        return ""
    return f"`classes: [{', '.join(found[:_MOST_CLASSES_NAMED])}]`"


def check_labels_exist(corpora: Collection[Corpus], space: LabelSpace, problems: Problems) -> None:
    """A name that no corpus has is misspelt. The default attributes are only an offer."""
    if not all(corpus.rows and corpus.labels_ok for corpus in corpora):
        return
    rows = [row for corpus in corpora for row in corpus.rows]
    if space.attributes == ATTRIBUTES and (line := forgotten_classes(rows, space)):
        problems.add(f"These corpora have only classes, and no ratings. Add {line}, or some of them.")
        for corpus in corpora:
            corpus.labels_ok = False
        return
    found, advice = taught_by(rows, space), [line for corpus in corpora for line in corpus.advice]
    for name in space.attributes:
        if space.attributes != ATTRIBUTES and name not in found.attributes:
            hint = suggest(name, ATTRIBUTES)
            remedy = (
                hint if hint.startswith("Did") and name not in ATTRIBUTES else "Add its column, or remove it."
            )
            problems.add(f"attributes: no corpus has ratings of '{name}'. {remedy}", advice)
    known = list(class_counts(rows))
    if space.classes and not (known or found.classes):
        problems.add(
            f"classes: no corpus has any. Add a column named `{EMOTION}`, or remove `classes`.", advice
        )
        return
    unused = [name for name in known if name not in space.classes][:_MOST_CLASSES_NAMED]
    for name in space.classes:
        if name not in found.classes:
            problems.add(
                f"classes: no corpus has '{name}'. {suggest(name, unused) if unused else 'Remove it.'}"
            )
