"""The experiments of one source, or several pooled, on their targets."""

from pathlib import Path

from benchmark.contracts.corpus import SOURCE
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.coverage import label_names, labels_in, learnable, nothing_to_score
from benchmark.corpora.design import Design
from benchmark.corpora.rows import Corpus, Row
from benchmark.corpora.splits.across import LearntRows, warn_of_namesakes
from benchmark.corpora.splits.assemble import domain_of, fold_splits, summary_of, tested_split
from benchmark.corpora.splits.experiments import Experiment, Study
from benchmark.corpora.splits.leaks import unite_copies
from benchmark.corpora.splits.roles import SourceSplits, adapted_and_tested, as_source, as_target
from benchmark.support.problems import Problems


def pooled_study(design: Design, corpora: dict[str, Corpus], data: Path, problems: Problems) -> Study:
    sources = {key: as_source(corpora[key]) for key in design.sources}
    targets = {key: as_target(corpora[key], data) for key in design.targets}
    used = {corpora[key]: adapted_and_tested(folds) for key, folds in targets.items()}
    _check({corpora[key]: rows for key, rows in sources.items()}, used, design.space)
    problems.refuse()
    domains = tuple(domain_of(key, corpora[key], rows.train, rows.dev) for key, rows in sources.items())
    experiments, summaries = [], {}
    for key, rows in sources.items():
        summaries[key] = summary_of(corpora[key], rows._asdict())
        if rows.test:
            experiments.append(
                Experiment(SOURCE, key, 0, domains, None, tested_split(corpora[key], rows.test))
            )
    for key, folds in targets.items():
        adapted, tested = used[corpora[key]]
        summaries[key] = summary_of(corpora[key], {"adapt": adapted, "test": tested}, len(folds))
        for fold, splits in enumerate(fold_splits(corpora[key], folds)):
            experiments.append(Experiment(SOURCE, key, fold, domains, *splits))
    return Study(design.space, experiments, summaries)


def _check(
    sources: dict[Corpus, SourceSplits], targets: dict[Corpus, tuple[list[Row], list[Row]]], space: LabelSpace
) -> None:
    if len(sources) + len(targets) > 1:  # only now, so that no corpus's splits depend on the others
        everything = [row for source in sources for row in source.rows]
        unite_copies(
            everything + [row for target, (adapt, _) in targets.items() for row in target.rows + adapt]
        )
    learnt = LearntRows({source: rows.train + rows.dev for source, rows in sources.items()})
    if len(sources) > 1:
        trained = LearntRows({source: rows.train for source, rows in sources.items()})
        for source, rows in sources.items():
            trained.check_dev(source, rows.dev)
            warn_of_namesakes(source, learnt.check_test(source, rows.test))
    for target, (adapt, test) in targets.items():
        warn_of_namesakes(target, learnt.check_test(target, test))
        learnt.check_adaptation(target, adapt)
    if sources and all(source.labels_ok and rows.train for source, rows in sources.items()):
        _check_labels(sources, {target: test for target, (_, test) in targets.items()}, space)


def _check_labels(
    sources: dict[Corpus, SourceSplits], tests: dict[Corpus, list[Row]], space: LabelSpace
) -> None:
    """There must be something to learn, and a labelled target must have something to score."""
    trained = {source: labels_in(rows.train, space) for source, rows in sources.items()}
    learnt = learnable(trained.values())
    if not learnt.width:
        for source, labels in trained.items():
            has = f"only the class {label_names(labels)}" if labels.width else "no labels"
            source.complain(f"train has {has}, so there is nothing to learn. Add clips with other labels.")
        return
    for target, test in tests.items():
        if target.labels_ok and nothing_to_score(learnt, tested := labels_in(test, space)):
            target.complain(
                f"it is rated for {label_names(tested)} only, and the source for {label_names(learnt)} "
                "only, so nothing could be scored. Choose another source, or remove these ratings to get "
                "predictions alone."
            )
