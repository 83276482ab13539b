"""MSP-IMPROV (Busso et al., 2017). Its activation runs from 1, active, to 5, calm."""

import math
import re
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.corpus import ClipTable, Reader
from benchmark.corpora.readers.common import MSP_CLASSES, children, clip_table, label_lines, shallowest
from benchmark.corpora.tables.names import number
from benchmark.support.errors import UserError

# 'S21A' is the sentence. The session is the speaker's number.
_TURN = re.compile(
    r"UTD-IMPROV-(?P<name>(?P<sentence>\w+)-(?P<speaker>[FM]0(?P<session>[1-6]))-(?P<kind>\w)-\w+)\.avi\s*;"
    r"\s*(?P<emotion>\w*)\s*;\s*A:(?P<arousal>[^;]*);\s*V:(?P<valence>[^;]*);\s*D:(?P<dominance>[^;]*);"
)
_ENOUGH_TO_COMPARE = 100  # turns per class; the release has about 800 angry and 900 sad


class MspImprov(Reader):
    scale = (1, 5)
    obtain = "Apply at https://lab-msp.com/MSP/MSP-Improv.html"
    folders = ("MSP[-_]IMPROV*",)
    official = True

    def read(self, path: Path) -> ClipTable:
        file = shallowest(path, "Evaluation.txt", "Evalution.txt")
        audio = next(iter(children(file.parent, "Audio", "Audios")), file.parent)
        clips, arousal_by_emotion = [], defaultdict(list)
        for line, text in label_lines(file):
            if not text.startswith("UTD-IMPROV-"):
                continue
            turn = _TURN.match(text)
            cells = [number(turn[name].strip()) for name in ATTRIBUTES] if turn else []
            ratings = [rating for rating in cells if rating is not None]
            if not turn or len(ratings) < len(ATTRIBUTES):
                raise UserError(f"{file}, line {line}: expected 'name.avi; class; A:; V:; D:;'. Restore it.")
            ratings[0] = 6 - ratings[0]
            if not math.isnan(ratings[0]):
                arousal_by_emotion[turn["emotion"]].append(ratings[0])
            name = f"MSP-IMPROV-{turn['name']}"
            clips.append(
                {
                    "path": f"{audio}/session{turn['session']}/{turn['sentence']}/{turn['kind']}/{name}.wav",
                    "id": name,
                    "speaker": turn["speaker"],
                    "gender": turn["speaker"][0],
                    "split": "test" if int(turn["session"]) <= 3 else "adapt",
                    "line": line,
                    EMOTION: MSP_CLASSES.get(turn["emotion"], turn["emotion"]),
                    **dict(zip(ATTRIBUTES, ratings, strict=True)),
                }
            )
        _refuse_if_reversed(file, arousal_by_emotion["A"], arousal_by_emotion["S"])
        return clip_table(
            sorted(clips, key=lambda clip: clip["id"]), ["Arousal is 6 minus the file's activation."]
        )


def _refuse_if_reversed(file: Path, angry: list[float], sad: list[float]) -> None:
    # The release's gap is 0.96. Half of it is far beyond what chance, or shuffled labels, would give.
    if min(len(angry), len(sad)) >= _ENOUGH_TO_COMPARE and fmean(sad) - fmean(angry) > 0.5:
        raise UserError(
            f"{file}: sad turns come out more active than angry ones, so its activation has been reversed "
            "already. Restore the release's file."
        )
