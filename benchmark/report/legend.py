"""What a reader must be told for the table to be true, as plain sentences."""

from collections.abc import Iterator

import numpy as np

from benchmark.contracts import ATTRIBUTES
from benchmark.contracts.corpus import SOURCE
from benchmark.report.comparison import Study
from benchmark.report.findings import Findings
from benchmark.report.formats.board import ABSENT, FAILED, UNDEFINED, Board
from benchmark.scoring.estimate import subset_count
from benchmark.scoring.scores import Cell, grouped
from benchmark.scoring.testset import RECORDING, ScoredSet
from benchmark.support.wording import counted, listing, unique

BOLD = "Bold is the highest score for a corpus and attribute, picked on these test scores."


def synthetic_warning(study: Study) -> str:
    """Empty if all data is real. Whatever learnt from a synthetic source is a synthetic result."""
    trained = [each for each in study.inputs if SOURCE in each.synthetic]
    targets = unique(name for each in study.inputs if each not in trained for name in sorted(each.synthetic))
    if len(trained) == len(study.inputs):
        return "Synthetic data: every score comes from models trained on generated speech."
    parts = [f"the scores from {listing(str(each.path) for each in trained)}"] if trained else []
    parts += [f"the scores on {listing(targets, len(targets))}"] if targets else []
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
    seeds = sorted({len(score.seed_errors) for score in findings.estimates.values()})
    mean = (
        f", mean of {seeds[0]}{f' to {seeds[-1]}' if len(seeds) > 1 else ''} seeds"
        if seeds[-1:] > [1]
        else ""
    )
    lines = [f"CCC over the whole test set{mean}."]
    if len(findings.study.upstreams) > 1:
        place = "within a column" if not board.turned else "on one strategy and corpus"
        lines[0] += (
            f" Markers compare upstreams {place}: † is significantly better than *, and a score with "
            "either is significantly better than one with none."
        )
    if findings.estimates:
        lines.append(describe_test(findings))
    lines += [*_corpus_warnings(findings.study), *_limits(findings), *_gaps(findings, board)]
    lines += _unverified(findings.study)
    return lines + unique(note for run in findings.study.runs for note in run.record.get("notes", []))


def describe_test(findings: Findings) -> str:
    if findings.test == "speakers":
        return "Test: paired, over speakers and seeds; Holm-corrected p<0.05."
    counts = {name: subset_count(len(scored.labels)) for name, scored in findings.study.sets.items()}
    few = [name for name, count in counts.items() if count < max(counts.values())]
    return (
        f"Test: the t-test of Naini et al. (2024), paired over {max(counts.values())} random subsets of clips"
        f"{f' ({min(counts.values())} for {listing(few)})' if few else ''}; p<0.05, markers uncorrected. "
        "It speaks for these speakers and seeds only, and often marks equally good systems."
    )


def _corpus_warnings(study: Study) -> list[str]:
    corpora: dict[str, list[str]] = {}
    for run in study.runs:
        for name, about in run.section("corpora").items():
            for warning in about.get("warnings", []):
                corpora.setdefault(warning, []).append(name)
    return [f"{listing(names, len(names))}: {warning}" for warning, names in corpora.items()]


def _limits(findings: Findings) -> Iterator[str]:
    study = findings.study
    what = "tests and intervals" if findings.test == "speakers" else "intervals"
    if unseeded := [system for system in sorted(study.fixed) if not study.origins[system].record]:
        names = listing(" / ".join(system) for system in unseeded)
        yield f"Taken to be fixed, as no seed is given: {names}. Their {what} cover speakers only."
    tuned = unique(row["upstream"] for run in study.runs for row in run.trained if row["finetuned"])
    if tuned:
        who = "each upstream" if set(tuned) >= set(study.upstreams) else listing(tuned)
        verb = "was" if who == "each upstream" or len(tuned) == 1 else "were each"
        yield f"Seeds vary the heads only: {who} {verb} fine-tuned once."
    tested = {cell.corpus for cell, score in findings.estimates.items() if score.testable}
    speakers = {name: scored.known_speakers for name, scored in study.sets.items() if name in tested}
    if pairs := [name for name, own in speakers.items() if len(np.unique(own)) == 2]:
        yield f"Only two speakers in {listing(pairs)}: {what} there can show very little."
    if partly := [name for name, own in speakers.items() if (own < 0).any()]:
        yield f"On {listing(partly)}, {what} count the few clips with no known speaker as one speaker's."


def _unverified(study: Study) -> Iterator[str]:
    """What a joint report has to take on trust."""
    if tables := [each.path.name for each in study.origins.values() if study.runs and not each.record]:
        yield f"Not checked, for want of a run.json: the source and test audio behind {listing(tables)}."
    unhashed = [run.path.name for run in study.runs if "content" not in run.about("corpora", SOURCE)]
    if unhashed and len(study.runs) > 1:
        yield f"The corpora of {listing(unhashed)} have no hash, and were matched by size and settings."


def _why_undefined(study: Study, cell: Cell) -> str:
    scored, column = study.sets[cell.corpus], ATTRIBUTES.index(cell.attribute)
    rated = ~np.isnan(scored.labels[:, column])
    if not rated.any():
        return "no labels"
    if np.isnan(scored.predictions[cell.system][:, rated, column]).any():
        return "predictions are missing or not finite"
    return "the labels do not vary"


def _gaps(findings: Findings, board: Board) -> Iterator[str]:
    study = findings.study
    undefined = [cell for cell, score in findings.estimates.items() if np.isnan(score.value)]
    for reason, cells in grouped(undefined, lambda cell: _why_undefined(study, cell)).items():
        where = f"{counted(len(cells), 'cell')} of {listing(cell.corpus for cell in cells)}"
        yield f"{UNDEFINED}: CCC is undefined in {where} ({reason})."
    if left_out := [name for name in ATTRIBUTES if name not in findings.attributes]:
        yield f"Not scored, for want of labels or predictions: {listing(left_out)}."
    if study.failed:
        yield f"{FAILED}: a step that this cell needs failed; run.json has the error."
    if board.has_gaps():
        yield f"A dash ({ABSENT}) is a pairing that was not run."
