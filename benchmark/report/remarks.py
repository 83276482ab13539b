"""What a reader must know besides the tables. A remark is a finder here and a template in remarks.yaml."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import combinations, product
from pathlib import Path
from string import Formatter
from typing import Any

import numpy as np
import yaml

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import SOURCE
from benchmark.corpora.mix import describe_mix
from benchmark.report import mistakes
from benchmark.report.analysis import Analysis
from benchmark.report.baselines import pruned
from benchmark.report.differences import differences, finetuning, options, tuner_of
from benchmark.report.groups import MOST_GROUPS
from benchmark.report.numbers import decimal
from benchmark.runs.keys import Cell, Question, System, Transfer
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


@cache
def templates() -> dict[str, tuple[str, str]]:
    """Each kind's section and template, in the order of a report."""
    sections = yaml.safe_load(Path(__file__).with_name("remarks.yaml").read_text(encoding="utf-8"))
    return {kind: (section, text) for section, own in sections.items() for kind, text in own.items()}


def find_remarks(analysis: Analysis) -> list[Remark]:
    distinct = {each.model_dump_json(): each for find in _FINDERS for each in find(analysis)}
    order = list(templates())
    return sorted(distinct.values(), key=lambda each: order.index(each.kind))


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


def _if_any(kind: str, cells: Iterable[Cell], **values: Any) -> Iterator[Remark]:
    if cells := list(cells):
        yield remark(kind, cells, **values)


# The ranking and the tests.


@finder
def _best(analysis: Analysis) -> Iterator[Remark]:
    """Among those with the fewest shots, which is usually none."""
    ranking, table = analysis.ranking, analysis.ranking.table
    if table.empty:
        yield remark("nothing_shared" if ranking.entered else "nothing_scored")
        return
    shots = table["shots"].min()
    rows = table[table["shots"] == shots]
    by_outcome = grouped(rows.itertuples(), lambda row: row.against_best)
    [best] = by_outcome["best"]
    open_rows = [*by_outcome.get("not significant", ()), *by_outcome.get("untested", ())]
    kind = "only_system" if len(rows) == 1 else "best"
    if open_rows:
        kind = "may_be_best" if "not significant" in by_outcome else "lead_untested"
    among = (
        f" with {counted(shots, 'shot')}" if shots else "" if len(rows) == len(table) else " without shots"
    )
    system, *rivals = (str(System(row.upstream, row.strategy)) for row in (best, *open_rows))
    yield remark(
        kind, system=system, rivals=rivals, among=among, metric=ranking.score_name, mean=best.mean_score
    )
    if kind == "may_be_best" and analysis.test == "speakers":
        cells = (cell for system, own in ranking.ranked.items() for cell in own.values())
        errors = ((cell, analysis.estimates[cell].seed_errors) for cell in cells)
        yield from _if_any("two_seeds", (cell for cell, each in errors if len(each) == 2 and each.any()))


def _named(analysis: Analysis, questions: set[Question]) -> list[str]:
    """Their pairings, each with its attributes unless it has all."""
    asked = grouped(set().union(*analysis.ranking.entered.values()), lambda question: question.transfer)
    return [
        str(transfer)
        if len(own) == len(asked[transfer])
        else f"{transfer} ({listing(q.attribute for q in own)})"
        for transfer, own in grouped(sorted(questions), lambda question: question.transfer).items()
    ]


@finder
def _left_out_of_the_ranking(analysis: Analysis) -> Iterator[Remark]:
    ranking = analysis.ranking
    if not ranking.ranked:
        return
    questions = set(ranking.questions)
    sources = {question.transfer.source for question in questions}
    for system in (system for system in analysis.inputs.origins if system not in ranking.ranked):
        answered = set(ranking.entered.get(system, ()))
        own = {question.transfer.source for question in answered}
        if own and own.isdisjoint(sources):
            yield remark("other_source", system=str(system), sources=sorted(own), ranked=sorted(sources))
        else:
            yield remark("unranked", system=str(system), lacking=_named(analysis, questions - answered))
    best = next(iter(ranking.ranked))
    for row in analysis.compared("unranked").itertuples():
        if (row.against_upstream, row.against_strategy) == best:
            gap = {"difference": row.difference, "outcome": row.outcome, "shared": row.cells}
            yield remark(
                "gap_on_shared_cells", system=str(System(row.upstream, row.strategy)), best=str(best), **gap
            )
    related = (
        own for own in ranking.entered.values() if any(each.transfer.source in sources for each in own)
    )
    for kind, own in (
        ("ranking_leaves_out", set().union(*related) - questions),
        ("gaps_leave_out", ranking.untested),
    ):
        if own:
            yield remark(kind, pairings=_named(analysis, own))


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
    if apart := [
        str(system) for system in analysis.inputs.origins if system not in (analysis.baseline, *outcomes)
    ]:
        yield remark("not_compared", systems=apart)


@finder
def _adaptation(analysis: Analysis) -> Iterator[Remark]:
    """Only a strategy that differs from its baseline in nothing else shows what adaptation did."""
    kinds = {
        "better": "adaptation_helped",
        "worse": "adaptation_hurt",
        "not significant": "adaptation_unclear",
    }
    found: list[tuple[str, Remark]] = []
    for strategy, tests in analysis.compared("adaptation").groupby("strategy", sort=False):
        baseline, includes = analysis.baselines[strategy]
        if includes:
            found.append((strategy, remark("mixed_gain", baseline=baseline, includes=includes)))
            continue
        for outcome, own in tests.dropna(subset="p").groupby("outcome"):
            pairings = list(map(str, map(Transfer, own["source"], own["corpus"])))
            found.append((strategy, remark(kinds[outcome], baseline=baseline, pairings=pairings)))
    for alike in grouped(found, lambda each: repr(each[1])).values():
        first = alike[0][1]
        yield remark(first.kind, strategies=[strategy for strategy, _ in alike], **first.values)


@finder
def _untested(analysis: Analysis) -> Iterator[Remark]:
    scores = {cell: analysis.estimates[cell] for cell in analysis.scored}
    for corpus, cells in grouped(scores, lambda cell: cell.corpus).items():
        speakers = analysis.inputs.sets[corpus].known_speakers
        sizes = {"unknown": int((speakers < 0).sum()), "clips": len(speakers)}
        yield from _if_any(
            "unknown_speakers", (cell for cell in cells if scores[cell].lacks_speakers), **sizes
        )
    testable = [cell for cell in scores if scores[cell].testable]
    known = {name: set(np.unique(scored.known_speakers)) for name, scored in analysis.inputs.sets.items()}
    yield from _if_any("one_seed", (cell for cell in scores if scores[cell].lacks_seeds))
    yield from _if_any(
        "one_finetuning", (c for c in scores if scores[c].finetunings.once and not scores[c].lacks_seeds)
    )
    yield from _if_any(
        "few_speakers", (cell for cell in testable if np.isnan(interval_as_tuned(scores[cell])[0]))
    )
    yield from _if_any("two_speakers", (cell for cell in testable if len(known[cell.corpus]) == 2))
    yield from _if_any("stray_clips", (cell for cell in testable if -1 in known[cell.corpus]))
    if analysis.test == "subsets" and (analysis.comparisons["outcome"] == "untested").any():
        yield remark("small_subsets")


@finder
def _groups(analysis: Analysis) -> Iterator[Remark]:
    if analysis.groups is None:
        return
    inputs, column, members = (
        analysis.inputs,
        analysis.groups.membership.column,
        analysis.groups.membership.members,
    )
    tests = analysis.compared("groups mean" if inputs.is_matrix else "groups").dropna(subset="p")
    clear = [Cell(*row) for row in tests.loc[tests["p_adjusted"] < ALPHA, list(Cell._fields)].values]
    kind = "group_gaps" if clear else "no_group_gap" if len(tests) else "groups_untested"
    yield remark(kind, dict.fromkeys(clear), column=column, tests=len(tests), significant=len(clear))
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
def _flagged_cells(analysis: Analysis) -> Iterator[Remark]:
    inputs, cells = analysis.inputs, analysis.estimates
    if failed := sorted(inputs.failed):
        yield remark(
            "failed", systems=unique(str(s) for s, _ in failed), pairings=unique(str(t) for _, t in failed)
        )
    yield from _if_any("collapsed", filter(analysis.collapsed.__contains__, cells))
    for own in grouped(filter(analysis.uncounted.__contains__, cells), lambda cell: cell.upstream).values():
        yield remark("seen_corpus", own)

    def why_undefined(cell: Cell) -> str:
        labels, predictions = inputs.sets[cell.corpus].of(cell)
        missing = np.isnan(predictions[:, ~np.isnan(labels)]).any()
        return "predictions are missing or not finite" if missing else "the labels do not vary"

    for reason, own in grouped(
        (cell for cell in cells if np.isnan(cells[cell].value)), why_undefined
    ).items():
        yield remark("undefined", own, reason=reason)


@finder
def _given_about_the_target(analysis: Analysis) -> Iterator[Remark]:
    inputs = analysis.inputs
    asked = grouped(
        inputs.shots, lambda name: (inputs.known_strategies[name].shots == "all", inputs.shots[name])
    )
    for (every, shots), names in asked.items():
        yield remark("all_shots" if every else "shots", strategies=names, shots=shots)
    stated = {
        cell: describe_mix(mix)
        for cell, run in product(analysis.estimates, inputs.runs)
        if (mix := run.stated_mix(cell.system, cell.transfer))
    }
    for mix, cells in grouped(stated, stated.__getitem__).items():
        corpora = {cell.corpus for cell in cells}
        to_all = all(cell in stated for cell in analysis.estimates if cell.corpus in corpora)
        told = ["every system"] if to_all else unique(str(cell.system) for cell in cells)
        yield remark("stated_mix", cells, mix=mix, told=told)


@finder
def _developed_on(analysis: Analysis) -> Iterator[Remark]:
    inputs = analysis.inputs
    corpora = {
        name: inputs.corpora_among(each.developed_on) for name, each in inputs.known_strategies.items()
    }
    ranked = dict.fromkeys(cell for own in analysis.ranking.ranked.values() for cell in own.values())
    cells = (cell for cell in ranked if cell.corpus in corpora.get(cell.strategy, ()))
    for own in grouped(cells, lambda cell: tuple(corpora[cell.strategy])).values():
        yield remark("developed_on", own)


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
    for (upstream, pruning), own in grouped(blocks, lambda system: (system.upstream, blocks[system])).items():
        if upstream in whole:
            yield remark(
                "pruned", upstream=upstream, strategies=[s.strategy for s in own], **pruning._asdict()
            )


@finder
def _poor_last_layers(analysis: Analysis) -> Iterator[Remark]:
    """With the figures of the source that shows it most."""
    for record in analysis.inputs.runs.values():
        for name, upstream in record.upstreams.items():
            by_source = upstream.dev_scores_by_layer
            source = max(by_source, key=lambda each: max(by_source[each]) - by_source[each][-1], default=None)
            if source is None or max(scores := by_source[source]) - scores[-1] <= _FAR_WORSE:
                continue
            rows = (
                row
                for row in record.trained
                if (row.upstream, row.source) == (name, source) and not row.finetuned
            )
            if readers := unique(row.strategy for row in rows if row.layers_read == [len(scores) - 1]):
                figures = {"layer": int(np.argmax(scores)), "best": max(scores), "last": scores[-1]}
                yield remark("poor_last_layer", upstream=name, strategies=readers, **figures)


@finder
def _unlike_the_others(analysis: Analysis) -> Iterator[Remark]:
    inputs = analysis.inputs
    upstreams = {name: each for run in inputs.runs.values() for name, each in run.upstreams.items()}
    raw = [name for name, each in upstreams.items() if each.audio == "raw" and not each.ready_made]
    if raw and any(each.audio == "speech" for each in upstreams.values()):
        yield remark("raw_audio", upstreams=raw)
    if inputs.one_row and len(inputs.one_row) < len(inputs.origins):
        yield remark("one_row", systems=list(map(str, sorted(inputs.one_row))))
    if unseeded := [str(system) for system in sorted(inputs.fixed) if not inputs.origins[system].record]:
        yield remark("taken_as_fixed", systems=unseeded)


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
    inputs, classes = analysis.inputs, analysis.inputs.space.classes
    cells = [cell for cell in analysis.estimates if cell.attribute == EMOTION]
    tested = {
        corpus: {name for number, name in enumerate(classes) if number in inputs.sets[corpus].labels[EMOTION]}
        for corpus in {cell.corpus for cell in cells}
    }
    # An outside system may predict a class that is no part of the study.
    studied = set().union(*tested.values(), *(record.classes for record in inputs.runs.values()))
    absent: dict[str, Callable[[Cell], set[str]]] = {
        "untested_classes": lambda cell: studied - tested[cell.corpus],
        "untrained_classes": lambda cell: tested[cell.corpus].intersection(
            inputs.pairings[cell.transfer].unlearnt
        ),
    }
    for kind, lacking in absent.items():
        for names, own in grouped(cells, lambda cell: tuple(sorted(lacking(cell)))).items():  # noqa: B023
            if names:
                yield remark(kind, own, classes=list(names))


@finder
def _labels(analysis: Analysis) -> Iterator[Remark]:
    inputs, sets, scored = analysis.inputs, analysis.inputs.sets, analysis.attributes
    if left_out := [name for name in inputs.space.scored if name not in scored]:
        yield remark("unscored", attributes=left_out)
    for names, corpora in grouped(
        sets, lambda c: tuple(name for name in scored if name not in sets[c].labels)
    ).items():
        if names:
            yield remark("unlabelled", attributes=list(names), corpora=corpora)
    asked = (
        q
        for q in sorted(inputs.unlearnt)
        if q.transfer.corpus in sets and q.attribute in sets[q.transfer.corpus].labels
    )
    for name, own in grouped(asked, lambda question: question.attribute).items():
        yield remark("unlearnt", attribute=name, pairings=[str(question.transfer) for question in own])
    rated = (cell for cell in analysis.scored if cell.attribute != EMOTION)
    yield from _if_any(
        "labels_off_scale", (cell for cell in rated if beyond_unit_scale(sets[cell.corpus].of(cell)[0]))
    )
    if own := [each.corpus for each in sorted(inputs.seen) if each.source == SOURCE != each.corpus]:
        yield remark("held_out", corpora=own)


@finder
def _taken_on_trust(analysis: Analysis) -> Iterator[Remark]:
    inputs = analysis.inputs
    if not inputs.runs and not inputs.is_matrix and SOURCE not in inputs.corpora:
        yield remark("no_record")
    if inputs.runs and (
        tables := unique(each.path.name for each in inputs.origins.values() if not each.record)
    ):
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
