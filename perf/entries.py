"""Makes the board's shipped entries again, or those that are named, and the suite's cells.json with them.

python -m perf.entries [NAME...]
"""

import sys
import time

from benchmark.board import suite
from benchmark.board.enter import make_entry
from benchmark.board.entrant import Entrant
from benchmark.board.entry import SHIPPED
from benchmark.board.tracks import CELLS_FILE
from benchmark.support.home import data_folder

UNPADDED = {"pad": False}
ENTRANTS = {
    "fbank": ("fbank", {}),
    "egemaps": ("egemaps", {}),
    "whisper-tiny": ("openai/whisper-tiny", UNPADDED),
    "whisper-base": ("openai/whisper-base", UNPADDED),
    "whisper-small": ("openai/whisper-small", UNPADDED),
    "wav2vec2-base-960h": ("facebook/wav2vec2-base-960h", {}),
}


def main(names: list[str]) -> None:
    if unknown := set(names) - ENTRANTS.keys():
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(ENTRANTS)}.")
    SHIPPED.mkdir(exist_ok=True)
    for name in names:
        (upstream, options), started = ENTRANTS[name], time.monotonic()
        entrant = Entrant.of(upstream, name, "AUTO", {**options, "trained_on": []}, "auto")
        entry = make_entry(entrant, data_folder(), "auto", download=False)
        if entry.lacks:
            sys.exit("A shipped entry needs all the corpora under BENCHMARK_DATA.")
        CELLS_FILE.write_text(suite.described(entry.cells).model_dump_json() + "\n", "utf-8")
        (SHIPPED / f"{name}.json").write_text(entry.to_json(), "utf-8")
        print(f"{name}: {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main(sys.argv[1:] or list(ENTRANTS))
