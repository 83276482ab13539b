"""Says where no test or interval could be had, and what would make one possible."""

from collections.abc import Iterator

import numpy as np

from benchmark.report.findings import Findings
from benchmark.scoring.scores import defined
from benchmark.scoring.significance import interval_as_tuned
from benchmark.scoring.summary import ALL
from benchmark.support.wording import counted, listing, unique


def untested(findings: Findings) -> Iterator[str]:
    lead = "Left untested, with no marker or interval" if findings.test == "speakers" else "No interval"
    remedy = "To make a test possible" if findings.test == "speakers" else "To have one"
    scores = {cell: findings.estimates[cell] for cell in defined(findings.estimates)}

    if corpora := unique(cell.corpus for cell, score in scores.items() if score.lacks_speakers):
        where = listing(_unattributed(findings, name) for name in corpora)
        yield f"{lead}: {where}. {remedy}, name each clip's speaker in a `speaker` column."

    if single := [cell for cell, score in scores.items() if score.lacks_seeds]:
        who = "every system" if len(single) == len(scores) else listing(str(c.system) for c in single)
        sentence = f"{lead}: {who}, for want of a second seed. {remedy}, run two or more seeds"
        if any(not findings.lineup.origins[cell.system].record for cell in single):
            sentence += ", or leave `seed` out of the table if no seed would change the system"
        yield f"{sentence}."
        others = {(cell.strategy, cell.question) for cell, score in scores.items() if score.testable}
        if findings.test == "speakers" and any((cell.strategy, cell.question) in others for cell in single):
            yield "A column with an untested system has no markers; comparisons.csv has its other pairs."

    if once := [cell for cell, score in scores.items() if score.finetunings.once and not score.lacks_seeds]:
        lacking = ", and no test but on the same fine-tuning" if findings.test == "speakers" else ""
        yield (
            f"No interval{lacking}: {listing(str(cell.system) for cell in once)}, for want of a second "
            f"fine-tuning. {remedy}, run two or more seeds with no `finetune.seed`."
        )

    unexplained = [score.testable and np.isnan(interval_as_tuned(score)[0]) for score in scores.values()]
    too_few = findings.scores.dropna(subset="score")[np.array(unexplained, bool)]
    for corpus, own in too_few.groupby("corpus", sort=False):
        some = own["attribute"].nunique() < len(
            set(findings.attributes) & set(findings.lineup.sets[corpus].labels)
        )
        where = f"{corpus} ({listing(own['attribute'])})" if some else corpus
        yield f"{lead}: {where}. {remedy}, give it varying labels from two or more speakers."

    failed = findings.comparisons.loc[findings.comparisons["outcome"] == "untested", "corpus"]
    failed = failed.replace(ALL, "the ranking's mean")
    if findings.test == "subsets" and len(failed):
        yield (
            f"Left untested: some pairs on {listing(failed)}, as a subset had too few labels for a score. "
            "A test needs more labelled clips."
        )


def _unattributed(findings: Findings, corpus: str) -> str:
    speakers = findings.lineup.sets[corpus].known_speakers
    return f"{corpus} (speaker unknown for {(speakers < 0).sum():,} of {counted(len(speakers), 'clip')})"
