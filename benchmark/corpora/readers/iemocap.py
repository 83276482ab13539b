"""IEMOCAP (Busso et al., 2008)."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.corpus import ClipTable, Reader
from benchmark.corpora.readers.common import children, clip_table, label_lines, shallowest
from benchmark.corpora.tables.names import number
from benchmark.support.errors import UserError
from benchmark.support.wording import counted

# The speaker is the letter of the last field. The one in 'Ses01F' says who wore the motion markers.
_TURN = re.compile(
    r"\[.*?\]\s+(?P<id>(?P<dialog>Ses0(?P<session>[1-5])[FM]_\w+)_(?P<sex>[FM])\w+)\s+(?P<emotion>\w+)\s+"
    r"\[(?P<valence>[^,]*),(?P<arousal>[^,]*),(?P<dominance>[^,]*)\]"
)


class Iemocap(Reader):
    scale = (1, 5)
    obtain = "Apply at https://sail.usc.edu/iemocap/"
    folders = ("IEMOCAP_full_release*",)
    official = True

    def read(self, path: Path) -> ClipTable:
        root = shallowest(path, "Session[1-5]").parent
        clips = [turn for session in range(1, 6) for turn in _turns(root, session)]
        # The release has seven ratings up to half a point off its scale. Anything further off is an error.
        strays = [(c, a) for c in clips for a in ATTRIBUTES if 0.5 <= c[a] < 1 or 5 < c[a] <= 5.5]
        for clip, attribute in strays:
            clip[attribute] = min(max(clip[attribute], 1), 5)
        notes = [f"Clipped {counted(len(strays), 'stray rating')} to 1..5."] if strays else []
        return clip_table(sorted(clips, key=lambda clip: clip["id"]), notes)


def _turns(root: Path, session: int) -> Iterator[dict[str, Any]]:
    files = [root]
    for name in (f"Session{session}", "dialog", "EmoEvaluation", "Ses*.txt"):
        files = [child for folder in files for child in children(folder, name)]
    if not files:
        raise UserError(
            f"{root}/Session{session}/dialog/EmoEvaluation has no labels. Unpack all five sessions."
        )
    for file in files:
        if not (lines := [(line, text) for line, text in label_lines(file) if text.startswith("[")]):
            raise UserError(f"{file} lists no turns. Restore it.")
        for line, text in lines:
            turn = _TURN.match(text)
            labels = {name: number(turn[name].strip()) for name in ATTRIBUTES} if turn else {}
            if not turn or None in labels.values():
                raise UserError(
                    f"{file}, line {line}: expected '[times] turn emotion [V, A, D]'. Restore it."
                )
            yield {
                "path": f"{file.parents[2]}/sentences/wav/{turn['dialog']}/{turn['id']}.wav",
                "id": turn["id"],
                "speaker": f"Ses0{turn['session']}{turn['sex']}",
                "gender": turn["sex"],
                "fold": "sessions 1-3" if session <= 3 else "sessions 4-5",
                EMOTION: turn["emotion"],
                **labels,
            }
