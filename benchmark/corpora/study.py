"""From a recipe's design to its experiments: every corpus read, checked and split."""

from pathlib import Path

from benchmark.corpora.coverage import check_labels_exist, note_other_classes
from benchmark.corpora.design import Design
from benchmark.corpora.load import load_corpus, without_collection
from benchmark.corpora.locate import locate_all
from benchmark.corpora.splits.experiments import Study, study_of
from benchmark.corpora.splits.leaks import check_across
from benchmark.corpora.splits.roles import Roles, roles_of
from benchmark.support.errors import Problems


@without_collection()
def load_study(design: Design, data: Path) -> Study:
    return study_of(design, split_corpora(design, data))


def split_corpora(design: Design, data: Path) -> dict[str, Roles]:
    """Raises one `UserError` with every problem found."""
    locate_all(design, data)
    problems, corpora = Problems(), {}
    for key, spec in design.specs.items():
        corpora[key] = load_corpus(
            spec, design.place(key), data, problems, design.space, design.unused_columns
        )
        note_other_classes(corpora[key])
    check_labels_exist(corpora.values(), design.space, problems)
    roles = {key: roles_of(key, corpus, design, data) for key, corpus in corpora.items()}
    check_across({own.corpus: own.splits for own in roles.values()})
    problems.refuse()
    return roles
