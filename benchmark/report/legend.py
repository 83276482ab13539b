"""What a reader must be told for the table to be true, as plain sentences."""

from collections.abc import Iterator

import numpy as np

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import OTHERS, SOURCE
from benchmark.corpora.tables.names import RECORDING
from benchmark.report.classes import absent_classes
from benchmark.report.findings import Findings, unlearnt
from benchmark.report.formats.board import ABSENT, ARROWS, COLLAPSED, FAILED, Board
from benchmark.report.lineup import Lineup
from benchmark.report.mix import describe_mixes
from benchmark.report.numbers import UNDEFINED
from benchmark.report.shots import describe_shots
from benchmark.runs.joining import hashes_compare
from benchmark.runs.keys import Cell
from benchmark.scoring.estimate import subset_count
from benchmark.scoring.metrics import metric_of
from benchmark.scoring.testset import ScoredSet
from benchmark.support.grouping import grouped
from benchmark.support.wording import counted, listing, unique

_MOST_WARNINGS = 12  # a matrix can have one for each pair of corpora


def bold(lineup: Lineup) -> str:
    limits = ["trained on other corpora"] if lineup.is_matrix else []
    if lineup.shots:
        limits.append("with the fewest shots")
    among = f", among those {' and '.join(limits)}" if limits else ""
    return f"Bold is the highest score for a corpus and attribute{among}, picked on these test scores."


def marker_key(findings: Findings) -> str:
    """One sentence, which stands above the table. Empty if nothing could be marked."""
    if findings.baseline:
        return (
            f"Arrows compare each score with that of {findings.baseline}: {ARROWS['better']} is "
            f"significantly better and {ARROWS['worse']} significantly worse, Holm-corrected over the "
            "systems with that source, corpus and attribute, and not over the whole table."
        )
    if findings.compared("upstreams").empty:
        return ""
    return (
        "Markers compare upstreams under the same strategy, and say nothing of the strategy: † is "
        "significantly better than an upstream with *, and either than one with no marker."
    )


def synthetic_warning(lineup: Lineup) -> str:
    """Empty if all data is real. Whatever learnt from a synthetic source is a synthetic result."""
    wholly, sources, targets = [], [], []
    for each in lineup.inputs:
        learnt = [each.synthetic.intersection(pairing.trained_on) for pairing in each.pairings.values()]
        if each.synthetic and all(learnt):
            wholly.append(str(each.path))
        else:
            sources += sorted(set().union(*learnt))
            targets += sorted(each.synthetic)
    if len(wholly) == len(lineup.inputs):
        return "Synthetic data: every score comes from models trained on generated speech."
    kinds = {"the scores from": wholly, "the scores on": targets, "those of models trained on": sources}
    parts = [f"{kind} {listing(names, len(names))}" for kind, names in kinds.items() if names]
    return f"Synthetic data: {', and '.join(parts)} come from generated speech." if parts else ""


def units(scored: ScoredSet) -> str:
    """What is known of who speaks in this corpus."""
    recordings = sum(name.startswith(RECORDING) for name in scored.speaker_names)
    counts = {
        "speaker": len(scored.speaker_names) - recordings,
        "recording": recordings,
        "unattributed clip": int((scored.speakers >= len(scored.speaker_names)).sum()),
    }
    return listing(counted(count, noun) for noun, count in counts.items() if count) or "no labelled clips"


def legend(findings: Findings, board: Board) -> list[str]:
    trained = (
        score for cell, score in findings.estimates.items() if cell.system not in findings.lineup.ready_made
    )
    seeds = sorted({len(score.seed_errors) for score in trained})
    mean = ""
    if len(seeds) > 1:
        mean = f", mean of {seeds[0]} to {seeds[-1]} seeds"
    elif seeds and seeds[0] > 1:
        mean = f", mean of {seeds[0]} seeds"
    what = {"UAR": "UAR (unweighted average recall)", "score": f"UAR for {EMOTION} and CCC for the rest,"}
    lines = [f"{what.get(findings.score_name, findings.score_name)} over the whole test set{mean}."]
    if findings.lineup.is_matrix:
        lines[0] += " A row is what was trained on, and a column the corpus that was tested."
        if OTHERS in findings.lineup.sources:
            lines[0] += f" The row {OTHERS} is trained on all the other corpora."
    if findings.lineup.one_row and len(findings.lineup.one_row) < len(findings.lineup.origins):
        names = listing(map(str, sorted(findings.lineup.one_row)))
        lines.append(f"Trained on none of these sources, and so set against each of them: {names}.")
    own = [each.corpus for each in sorted(findings.lineup.seen) if each.source == SOURCE != each.corpus]
    if own:
        lines.append(f"Held out from the pooled sources, and so not cross-corpus: {listing(own)}.")
    if findings.estimates:
        lines.append(describe_test(findings))
    lines += [
        *describe_shots(findings.lineup),
        *describe_mixes(findings.lineup),
        *corpus_warnings(findings.lineup),
        *absent_classes(findings),
        *_limits(findings),
        *_gaps(findings, board),
    ]
    lines += _unverified(findings.lineup)
    return lines + unique(note for record in findings.lineup.runs.values() for note in record.notes)


def describe_test(findings: Findings) -> str:
    if findings.test == "speakers":
        return "Test: paired, over speakers and seeds; Holm-corrected p<0.05."
    counts = {name: subset_count(scored.clips) for name, scored in findings.lineup.sets.items()}
    few = [name for name, count in counts.items() if count < max(counts.values())]
    return (
        f"Test: the t-test of Naini et al. (2024), paired over {max(counts.values())} random subsets of clips"
        f"{f' ({min(counts.values())} for {listing(few)})' if few else ''}; p<0.05, markers uncorrected. "
        "It speaks for these speakers and seeds only, and often marks equally good systems."
    )


def corpus_warnings(lineup: Lineup) -> list[str]:
    corpora: dict[str, list[str]] = {}
    for record in lineup.runs.values():
        for name, corpus in record.corpora.items():
            for warning in corpus.warnings:
                corpora.setdefault(warning, []).append(name)
    lines = [f"{listing(names, len(names))}: {warning}" for warning, names in corpora.items()]
    if len(lines) > _MOST_WARNINGS:
        lines[_MOST_WARNINGS - 1 :] = [f"run.json has {len(lines) - _MOST_WARNINGS + 1} more such warnings."]
    return lines


def _limits(findings: Findings) -> Iterator[str]:
    lineup = findings.lineup
    upstreams = {name: each for run in lineup.runs.values() for name, each in run.upstreams.items()}
    raw = [name for name, each in upstreams.items() if each.audio == "raw" and not each.ready_made]
    if raw and any(each.audio == "speech" for each in upstreams.values()):
        yield f"Heard with pauses and level as recorded (`audio: raw`), unlike the others: {listing(raw)}."
    what = "tests and intervals" if findings.test == "speakers" else "intervals"
    if unseeded := [system for system in sorted(lineup.fixed) if not lineup.origins[system].record]:
        names = listing(map(str, unseeded))
        yield f"Taken to be fixed, as no seed is given: {names}. Their {what} cover speakers only."
    tested = {cell.corpus for cell, score in findings.estimates.items() if score.testable}
    speakers = {name: scored.known_speakers for name, scored in lineup.sets.items() if name in tested}
    if pairs := [name for name, own in speakers.items() if len(np.unique(own)) == 2]:
        yield f"Only two speakers in {listing(pairs)}: {what} there can show very little."
    if partly := [name for name, own in speakers.items() if (own < 0).any()]:
        yield f"On {listing(partly)}, {what} count the few clips with no known speaker as one speaker's."


def _unverified(lineup: Lineup) -> Iterator[str]:
    """What a report has to take on trust."""
    if not lineup.runs and not lineup.is_matrix and SOURCE not in lineup.corpora:
        yield "With no run.json, every corpus is taken to be unseen in training."
    if tables := [each.path.name for each in lineup.origins.values() if lineup.runs and not each.record]:
        yield f"Not checked, for want of a run.json: the source and test audio behind {listing(tables)}."
    if len(lineup.runs) > 1 and not hashes_compare(*lineup.runs.values()):
        names = listing(run.path.name for run in lineup.runs)
        yield f"The corpora of {names} have no hashes to compare, and were matched by size and settings."


def _why_undefined(lineup: Lineup, cell: Cell) -> tuple[str, str]:
    labels, predictions = lineup.sets[cell.corpus].of(cell)
    missing = np.isnan(predictions[:, ~np.isnan(labels)]).any()
    reason = "predictions are missing or not finite" if missing else "the labels do not vary"
    return metric_of(cell.attribute).name, reason


def _unscored(findings: Findings) -> Iterator[str]:
    lineup = findings.lineup
    if left_out := [name for name in lineup.space.scored if name not in findings.attributes]:
        yield f"Not scored, for want of labels or predictions: {listing(left_out)}."
    unrated: dict[str, list[str]] = {}
    for corpus, scored in lineup.sets.items():
        if names := listing(name for name in findings.attributes if name not in scored.labels):
            unrated.setdefault(names, []).append(corpus)
    for names, corpora in unrated.items():
        yield f"No labels of {names} in {listing(corpora)}."
    untrained: dict[str, list[str]] = {}
    for transfer, name, _ in sorted(unlearnt(lineup)):
        tested, source = lineup.sets.get(transfer.corpus), lineup.sets.get(transfer.source)
        said_above = lineup.is_matrix and source and name not in source.labels
        if tested and name in tested.labels and name in findings.attributes and not said_above:
            untrained.setdefault(name, []).append(str(transfer))
    for name, where in untrained.items():
        yield f"No training labels of {name} for {listing(where)}."


def _gaps(findings: Findings, board: Board) -> Iterator[str]:
    lineup = findings.lineup
    undefined = [cell for cell, score in findings.estimates.items() if np.isnan(score.value)]
    for (metric, reason), cells in grouped(undefined, lambda cell: _why_undefined(lineup, cell)).items():
        where = f"{counted(len(cells), 'cell')} of {listing(cell.corpus for cell in cells)}"
        yield f"{UNDEFINED}: {metric} is undefined in {where} ({reason})."
    yield from _unscored(findings)
    if findings.collapsed:
        yield f"A score with {COLLAPSED} has collapsed: a seed's predictions vary far less than the labels."
    if findings.uncounted:
        yield "A score in brackets is on a corpus that the model saw before this study, and is never bold."
    if lineup.failed:
        yield f"{FAILED}: a step that this cell needs failed; run.json has the error."
    if board.has_gaps():
        yield f"A dash ({ABSENT}) is a pairing that was not run, or has no labels."
