"""From a recipe's design to its experiments: every corpus read, checked and split."""

from pathlib import Path

from benchmark.corpora.coverage import check_labels_exist, note_other_classes
from benchmark.corpora.design import Design
from benchmark.corpora.load import load_corpus, without_collection
from benchmark.corpora.locate import locate_all
from benchmark.corpora.splits.experiments import Study
from benchmark.corpora.splits.matrix import matrix_study
from benchmark.corpora.splits.pooled import pooled_study
from benchmark.support.problems import Problems


@without_collection()
def load_study(design: Design, data: Path) -> Study:
    """Raises one `UserError` with every problem found."""
    locate_all(design, data)
    problems, corpora = Problems(), {}
    for key, spec in design.specs.items():
        corpora[key] = load_corpus(
            spec, design.place(key), data, problems, design.space, design.unused_columns
        )
        note_other_classes(corpora[key])
    check_labels_exist(corpora.values(), design.space, problems)
    build = matrix_study if design.corpora else pooled_study
    return build(design, corpora, data, problems)
