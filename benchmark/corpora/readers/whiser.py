"""WHiSER (Naini et al., 2024): the MSP lab's rated segments of the Nixon tapes."""

from pathlib import Path

from benchmark.contracts.corpus import ClipTable, Reader
from benchmark.corpora.readers.common import clip_table
from benchmark.corpora.readers.consensus import read_consensus


class Whiser(Reader):
    scale = (1, 7)
    obtain = "Labels: https://github.com/msplabresearch/WHiSER; audio: https://lab-msp.com/WHiSER/"
    folders = ("WHiSER-main",)
    official = True

    def read(self, path: Path) -> ClipTable:
        _, columns = read_consensus(path, "Annotation_wav_files", "wav", "Audios")
        columns.pop("split", None)  # always NA
        # 'rmn_e001a_10.1-2_11' is a segment of the recording 'rmn_e001a_10'.
        return clip_table({**columns, "recording": [name.partition(".")[0] for name in columns["id"]]})
