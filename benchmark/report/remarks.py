"""What a reader must know besides the tables. A remark is a finder here and a template in remarks.yaml."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import combinations, product
from operator import attrgetter
from pathlib import Path
from string import Formatter
from typing import Any

import numpy as np
import yaml

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import SOURCE
from benchmark.corpora.mix import describe_mix
from benchmark.metrics import METRICS, within_labelled
from benchmark.report import mistakes
from benchmark.report.analysis import Analysis
from benchmark.report.baselines import pruned
from benchmark.report.differences import differences, finetuning, options, tuner_of
from benchmark.report.groups import MOST_GROUPS
from benchmark.report.numbers import decimal
from benchmark.runs.keys import Cell, System
from benchmark.runs.remark import Remark, remark
from benchmark.scoring.groups import classes_in
from benchmark.scoring.scales import beyond_unit_scale
from benchmark.scoring.significance import ALPHA, interval_as_tuned
from benchmark.support.grouping import grouped
from benchmark.support.wording import counted, listing, unique

_MOST_WARNINGS = 12  # a matrix can have one for each pair of corpora
_FAR_WORSE = 0.15  # in score on the source's dev split

Finder = Callable[[Analysis], Iterable[Remark]]
_FINDERS: list[Finder] = [*mistakes.FINDERS]


def finder(function: Finder) -> Finder:
    _FINDERS.append(function)
    return function


def cell_finder(function: Callable[[Analysis, Cell], Iterable[Remark]]) -> Finder:
    """It is asked about each cell in turn."""
    return finder(
        lambda analysis: (
            remark(each.kind, [cell], **each.values)
            for cell in analysis.estimates
            for each in function(analysis, cell)
        )
    )


@cache
def templates() -> dict[str, tuple[str, str]]:
    """Each kind's section and template, in the order of a report."""
    sections = yaml.safe_load(Path(__file__).with_name("remarks.yaml").read_text(encoding="utf-8"))
    return {kind: (section, text) for section, own in sections.items() for kind, text in own.items()}


def find_remarks(analysis: Analysis) -> list[Remark]:
    """Those that differ only in their cells become one."""
    order = list(templates())
    found = sorted(
        (each for find in _FINDERS for each in find(analysis)), key=lambda each: order.index(each.kind)
    )
    return [
        remark(alike[0].kind, dict.fromkeys(cell for each in alike for cell in each.cells), **alike[0].values)
        for alike in grouped(found, lambda each: (each.kind, repr(each.values))).values()
    ]


class _Wording(Formatter):
    """The formats that remarks.yaml describes."""

    def format_field(self, value: Any, spec: str) -> str:
        if spec.startswith("#"):
            return counted(value, spec[1:])
        if spec in ("score", "gap"):
            return decimal(value, signed=spec == "gap")
        if isinstance(value, list):
            names = list(map(str, value))
            return listing(names, len(names)) if spec == "all" else listing(names)
        return format(value, spec)


def sentence(remark: Remark) -> str:
    fields = {
        "systems": "system",
        "upstreams": "upstream",
        "strategies": "strategy",
        "corpora": "corpus",
        "pairings": "transfer",
        "attributes": "attribute",
    }
    of_cells = {name: [getattr(cell, field) for cell in remark.cells] for name, field in fields.items()}
    return _Wording().vformat(templates()[remark.kind][1], (), of_cells | remark.values)


def sentences(remarks: Iterable[Remark], *sections: str) -> list[str]:
    return [sentence(each) for each in remarks if templates()[each.kind][0] in sections]


# The ranking and the tests.


@finder
def _best(analysis: Analysis) -> Iterator[Remark]:
    """Among those with the fewest shots, which is usually none."""
    ranking, table = analysis.ranking, analysis.ranking.table
    if table.empty:
        yield remark("nothing_shared" if ranking.entered else "nothing_scored")
        return
    rows = table[table["shots"] == table["shots"].min()]
    system, *others = map(str, map(System, rows["upstream"], rows["strategy"]))
    outcomes = dict(zip(others, rows["against_best"][1:], strict=True))
    rivals = [name for name in others if outcomes[name] != "worse"]
    if "not significant" in outcomes.values():
        kind = "may_be_best"
    else:
        kind = "lead_untested" if rivals else "best" if others else "only_system"
    among = " among those with the fewest shots" if table["shots"].any() else ""
    mean = rows["mean_score"].max()
    yield remark(kind, system=system, rivals=rivals, among=among, metric=ranking.score_name, mean=mean)
    if kind == "may_be_best" and analysis.test == "speakers":
        for cell in ranking.cells:
            errors = analysis.estimates[cell].seed_errors
            if len(errors) == 2 and errors.any() and str(cell.system) in (system, *rivals):
                yield remark("two_seeds", [cell])


@finder
def _left_out_of_the_ranking(analysis: Analysis) -> Iterator[Remark]:
    ranking = analysis.ranking
    if not ranking.ranked:
        return
    best, questions = next(iter(ranking.ranked)), ranking.questions
    sources = {question.transfer.source for question in questions}
    for system in analysis.inputs.origins:
        entered = ranking.entered.get(system, {})
        own = {question.transfer.source for question in entered}
        if own and own.isdisjoint(sources):
            yield remark("other_source", system=str(system), sources=sorted(own), ranked=sorted(sources))
            continue
        if lacking := [Cell.of(system, question) for question in questions if question not in entered]:
            yield remark("unranked", lacking, system=str(system))
        if unused := sorted(entered.keys() - questions):
            yield remark("ranking_leaves_out", map(entered.__getitem__, unused))
    if ranking.untested:
        yield remark("gaps_leave_out", (Cell.of(best, question) for question in sorted(ranking.untested)))
    for row in analysis.compared("unranked").itertuples():
        if (row.against_upstream, row.against_strategy) == best:
            gap = {"difference": row.difference, "outcome": row.outcome, "shared": row.cells}
            yield remark("gap_on_shared_cells", [_cell(row)], best=str(best), **gap)


def _cell(row: Any) -> Cell:
    """Of a row of comparisons.csv."""
    return Cell(*(getattr(row, field) for field in Cell._fields))


@finder
def _against_baseline(analysis: Analysis) -> Iterator[Remark]:
    if analysis.baseline is None:
        return
    tests = analysis.compared("baseline mean").sort_values("difference", ascending=False)
    outcomes = {System(row.upstream, row.strategy): row.outcome for row in tests.itertuples()}
    for outcome in "better", "worse":
        if systems := [str(system) for system in outcomes if outcomes[system] == outcome]:
            yield remark(f"{outcome}_than_baseline", baseline=str(analysis.baseline), systems=systems)
    if set(outcomes.values()) - {"untested"} == {"not significant"}:
        yield remark("near_baseline", baseline=str(analysis.baseline))
    compared = {analysis.baseline, *outcomes}
    if apart := [str(system) for system in analysis.inputs.origins if system not in compared]:
        yield remark("not_compared", systems=apart)


@finder
def _adaptation(analysis: Analysis) -> Iterator[Remark]:
    """Only a strategy that differs from its baseline in nothing else shows what adaptation did."""
    verbs = {"better": "helped", "worse": "hurt", "not significant": "unclear"}
    for (strategy, outcome), tests in analysis.compared("adaptation").groupby(["strategy", "outcome"]):
        cells, (baseline, includes) = list(map(_cell, tests.itertuples())), analysis.baselines[strategy]
        if includes:
            yield remark("mixed_gain", cells, baseline=baseline, includes=includes)
        elif outcome in verbs:
            # As a value, so that strategies share a remark only where they share its pairings.
            pairings = [str(cell.transfer) for cell in cells]
            yield remark(f"adaptation_{verbs[outcome]}", cells, baseline=baseline, pairings=pairings)


@cell_finder
def _untested(analysis: Analysis, cell: Cell) -> Iterator[Remark]:
    score, speakers = analysis.estimates[cell], analysis.inputs.sets[cell.corpus].known_speakers
    if np.isnan(score.value):
        labels, predictions = analysis.inputs.sets[cell.corpus].of(cell)
        missing = np.isnan(predictions[:, ~np.isnan(labels)]).any()
        reason = "predictions are missing or not finite" if missing else "the labels do not vary"
        yield remark("undefined", reason=reason)
        return
    if score.lacks_speakers:
        yield remark("unknown_speakers", unknown=int((speakers < 0).sum()), clips=len(speakers))
    elif (speakers < 0).any():
        yield remark("stray_clips")
    if score.lacks_seeds:
        yield remark("one_seed")
    elif score.finetunings.once:
        yield remark("one_finetuning")
    if score.testable and np.isnan(interval_as_tuned(score)[0]):
        yield remark("few_speakers")
    elif score.testable and np.count_nonzero(score.sizes) == 2:
        yield remark("two_speakers")


@finder
def _small_subsets(analysis: Analysis) -> Iterator[Remark]:
    if analysis.test == "subsets" and (analysis.comparisons["outcome"] == "untested").any():
        yield remark("small_subsets")


@finder
def _groups(analysis: Analysis) -> Iterator[Remark]:
    if analysis.groups is None:
        return
    inputs, (column, members) = analysis.inputs, analysis.groups.membership
    tests = analysis.compared("groups mean" if inputs.is_matrix else "groups").dropna(subset="p")
    clear = list(map(_cell, tests[tests["p_adjusted"] < ALPHA].itertuples()))
    kind = "group_gaps" if clear else "no_group_gap" if len(tests) else "groups_untested"
    yield remark(kind, clear, column=column, tests=len(tests), significant=len(clear))
    if corpora := [corpus for corpus in inputs.sets if len(members.get(corpus, ())) < 2]:
        yield remark("ungrouped_corpora", corpora=corpora, column=column, most=MOST_GROUPS)
    for corpus, few in analysis.groups.shown.query("speakers < 2").groupby("corpus", sort=False):
        yield remark("small_groups", corpus=corpus, groups=unique(few["group"]))
    for corpus, groups in members.items():
        if clips := inputs.sets[corpus].clips - int(sum(map(np.sum, groups.values()))):
            yield remark("ungrouped_clips", corpus=corpus, column=column, clips=clips)
        if (labels := inputs.sets[corpus].labels.get(EMOTION)) is not None and column != EMOTION:
            present = {group: classes_in(labels, clips) for group, clips in groups.items()}
            for group, own in present.items():
                if own and (lacking := sorted(set().union(*present.values()) - own)):
                    classes = [inputs.space.classes[int(number)] for number in lacking]
                    yield remark("group_lacks_classes", corpus=corpus, group=group, classes=classes)


# The systems.


@finder
def _failed(analysis: Analysis) -> Iterator[Remark]:
    if failed := sorted(analysis.inputs.failed):
        systems, pairings = (unique(map(str, names)) for names in zip(*failed, strict=True))
        yield remark("failed", systems=systems, pairings=pairings)


@cell_finder
def _flagged(analysis: Analysis, cell: Cell) -> Iterator[Remark]:
    if cell in analysis.collapsed:
        yield remark("collapsed")
    if cell in analysis.uncounted:
        yield remark("seen_corpus", upstream=cell.upstream)


@finder
def _shots(analysis: Analysis) -> Iterator[Remark]:
    shots, known = analysis.inputs.shots, analysis.inputs.known_strategies
    for (asked, count), names in grouped(shots, lambda name: (known[name].shots, shots[name])).items():
        yield remark("all_shots" if asked == "all" else "shots", strategies=names, shots=count)


@finder
def _per_speaker(analysis: Analysis) -> Iterator[Remark]:
    if names := [name for name, each in analysis.inputs.known_strategies.items() if each.per_speaker]:
        yield remark("per_speaker", strategies=names)


@finder
def _stated_mixes(analysis: Analysis) -> Iterator[Remark]:
    stated = {
        cell: describe_mix(mix)
        for cell, run in product(analysis.estimates, analysis.inputs.runs)
        if (mix := run.stated_mix(cell.system, cell.transfer))
    }
    for shares, cells in grouped(stated, stated.__getitem__).items():
        corpora = {cell.corpus for cell in cells}
        to_all = all(cell in stated for cell in analysis.estimates if cell.corpus in corpora)
        told = ["every system"] if to_all else unique(str(cell.system) for cell in cells)
        yield remark("stated_mix", cells, mix=shares, told=told)


@finder
def _developed_on(analysis: Analysis) -> Iterator[Remark]:
    for name, strategy in analysis.inputs.known_strategies.items():
        corpora = analysis.inputs.corpora_among(strategy.developed_on)
        if cells := [
            cell for cell in analysis.ranking.cells if cell.strategy == name and cell.corpus in corpora
        ]:
            yield remark("developed_on", cells, corpora=unique(cell.corpus for cell in cells))


@finder
def _runs_differ(analysis: Analysis) -> Iterator[Remark]:
    """Each setting once. What differs within one recipe is what its author meant to compare."""
    found: dict[str, Remark] = {}
    known = analysis.inputs.known_strategies
    for a, b in combinations(analysis.inputs.runs, 2):
        for ours, theirs in product(sorted(a.systems - b.systems), sorted(b.systems - a.systems)):
            if tuner_of(known[ours.strategy]) != tuner_of(known[theirs.strategy]):
                continue
            settings = options if ours.strategy == theirs.strategy else finetuning
            for key, (one, other) in differences(settings(a, ours), settings(b, theirs)).items():
                values = {"system": str(ours), "other": str(theirs), "ours": one, "theirs": other}
                found.setdefault(key, remark("runs_differ", setting=key, **values))
    yield from found.values()


@finder
def _pruned(analysis: Analysis) -> Iterator[Remark]:
    """Where the whole model is there to be compared with."""
    blocks = pruned(analysis.inputs)
    whole = {system.upstream for system in analysis.inputs.origins if system not in blocks}
    for cell in analysis.estimates:
        if cell.system in blocks and cell.upstream in whole:
            yield remark("pruned", [cell], upstream=cell.upstream, **blocks[cell.system]._asdict())


@finder
def _poor_last_layers(analysis: Analysis) -> Iterator[Remark]:
    """Once for each upstream, with the figures of the first source that shows it."""
    for record in analysis.inputs.runs.values():
        frozen = grouped(
            (row for row in record.trained if not row.finetuned), attrgetter("upstream", "source")
        )
        for name, upstream in record.upstreams.items():
            for source, scores in upstream.dev_scores_by_layer.items():
                readers = [
                    row.strategy
                    for row in frozen.get((name, source), ())
                    if row.layers_read == [len(scores) - 1]
                ]
                if readers and max(scores) - scores[-1] > _FAR_WORSE:
                    figures = {"layer": int(np.argmax(scores)), "best": max(scores), "last": scores[-1]}
                    yield remark("poor_last_layer", upstream=name, strategies=unique(readers), **figures)
                    break


@finder
def _raw_audio(analysis: Analysis) -> Iterator[Remark]:
    upstreams = {name: each for run in analysis.inputs.runs.values() for name, each in run.upstreams.items()}
    raw = [name for name, each in upstreams.items() if each.audio == "raw" and not each.ready_made]
    if raw and any(each.audio == "speech" for each in upstreams.values()):
        yield remark("raw_audio", upstreams=raw)


@cell_finder
def _unlike_the_others(analysis: Analysis, cell: Cell) -> Iterator[Remark]:
    inputs = analysis.inputs
    if cell.system in inputs.one_row and len(inputs.one_row) < len(inputs.origins):
        yield remark("one_row")
    if cell.system in inputs.fixed and not inputs.origins[cell.system].record:
        yield remark("taken_as_fixed")
    if cell.transfer in inputs.seen and cell.source == SOURCE != cell.corpus:
        yield remark("held_out")


# The data.


@finder
def _synthetic(analysis: Analysis) -> Iterator[Remark]:
    """Whatever learnt from a synthetic source is a synthetic result."""
    wholly, sources, targets = [], [], []
    for each in analysis.inputs.given:
        learnt = [each.synthetic.intersection(pairing.trained_on) for pairing in each.pairings.values()]
        if each.synthetic and all(learnt):
            wholly.append(str(each.path))
        else:
            sources += sorted(set().union(*learnt))
            targets += sorted(each.synthetic)
    if len(wholly) == len(analysis.inputs.given):
        yield remark("synthetic")
    elif wholly:
        yield remark("synthetic_input", inputs=wholly)
    for kind, corpora in ("synthetic_target", targets), ("synthetic_source", sources):
        if corpora:
            yield remark(kind, corpora=unique(corpora))


@finder
def _absent_classes(analysis: Analysis) -> Iterator[Remark]:
    inputs, tested = analysis.inputs, {}
    for corpus, scored in inputs.sets.items():
        numbers = set(scored.labels.get(EMOTION, ()))
        tested[corpus] = {name for number, name in enumerate(inputs.space.classes) if number in numbers}
    # An outside system may predict a class that is no part of the study.
    studied = set().union(*tested.values(), *(record.classes for record in inputs.runs.values()))
    for cell in (cell for cell in analysis.estimates if cell.attribute == EMOTION):
        if classes := studied - tested[cell.corpus]:
            yield remark("untested_classes", [cell], classes=sorted(classes))
        if classes := tested[cell.corpus].intersection(inputs.pairings[cell.transfer].unlearnt):
            yield remark("untrained_classes", [cell], classes=sorted(classes))


@cell_finder
def _stray_classes(analysis: Analysis, cell: Cell) -> Iterator[Remark]:
    """Where predicting a class that the corpus lacks costs more than another error would."""
    metric, (labels, predictions) = METRICS[cell.metric], analysis.inputs.sets[cell.corpus].of(cell)
    if metric.of_classes:
        sums = metric.sums(labels, within_labelled(labels, predictions), np.zeros(len(labels), int), 1)
        if metric.score(sums).mean() > analysis.estimates[cell].value + 1e-9:
            strays = np.setdiff1d(predictions[:, ~np.isnan(labels)], labels).astype(int)
            yield remark(
                "stray_classes",
                metric=metric.name,
                classes=[analysis.inputs.space.classes[n] for n in strays],
            )


@finder
def _absent_labels(analysis: Analysis) -> Iterator[Remark]:
    inputs = analysis.inputs
    for name in inputs.space.scored:
        labelled = [corpus for corpus, scored in inputs.sets.items() if name in scored.labels]
        if name not in analysis.attributes:
            yield remark("unscored", attribute=name)
        elif corpora := [corpus for corpus in inputs.sets if corpus not in labelled]:
            yield remark("unlabelled", attribute=name, corpora=corpora)
        transfers = sorted(question.transfer for question in inputs.unlearnt if question.attribute == name)
        if pairings := [str(transfer) for transfer in transfers if transfer.corpus in labelled]:
            yield remark("unlearnt", attribute=name, pairings=pairings)


@cell_finder
def _labels_off_scale(analysis: Analysis, cell: Cell) -> Iterator[Remark]:
    if cell.attribute != EMOTION and beyond_unit_scale(analysis.inputs.sets[cell.corpus].of(cell)[0]):
        yield remark("labels_off_scale")


@finder
def _taken_on_trust(analysis: Analysis) -> Iterator[Remark]:
    inputs = analysis.inputs
    if not inputs.runs and not inputs.is_matrix and SOURCE not in inputs.corpora:
        yield remark("no_record")
    tables = unique(each.path.name for each in inputs.origins.values() if not each.record)
    if inputs.runs and tables:
        yield remark("unchecked_table", tables=tables)
    if old := [run.path.name for run, record in inputs.runs.items() if record.format == 1]:
        yield remark("format_1", runs=old)


@finder
def _recorded(analysis: Analysis) -> Iterator[Remark]:
    warned: dict[str, list[str]] = {}
    for record in analysis.inputs.runs.values():
        yield from record.remarks
        yield from (remark("sentence", text=text) for text in record.notes)
        for name, corpus in record.corpora.items():
            for text in corpus.warnings:
                warned.setdefault(text, []).append(name)
    for text in list(warned)[:_MOST_WARNINGS]:
        yield remark("corpus_warning", corpora=unique(warned[text]), text=text)
    if len(warned) > _MOST_WARNINGS:
        yield remark("more_warnings", count=len(warned) - _MOST_WARNINGS)
