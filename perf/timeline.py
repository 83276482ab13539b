"""Measures writing, opening and zooming a timeline. The scores are made up, and one call's audio is repeated.

python -m perf.timeline CALL.wav PAGE.html HOURS RECORDINGS
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmark.audio.arguments import clips_of
from benchmark.audio.clip import Clip
from benchmark.audio.decode import read_start
from benchmark.contracts.labels import LabelSpace
from benchmark.export.timeline import page
from tests.browser import Browser

_SPACE = LabelSpace(classes=("anger", "happiness", "neutral", "sadness"))
# Each action, until the frame after it has been drawn.
_TIMED = """(async () => {
  const times = [];
  for (const id of [...Array(12).fill("in"), ...Array(12).fill("out"), "next"]) {
    const started = performance.now();
    document.getElementById(id).click();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    times.push(performance.now() - started);
  }
  return times;
})()"""


def write(call: Clip, out: Path, hours: float, recordings: int) -> None:
    generator, seconds = np.random.default_rng(0), 3600 * hours / recordings
    assert call.file
    whole, clips, speakers = call.file._replace(frames=int(seconds * call.file.rate)), [], []
    for number in range(recordings):
        now = 0.0
        while (end := now + generator.uniform(1, 6)) < seconds:
            clips.append(whole.clip(f"call-{number:03}.wav", now, end))
            speakers.append(f"call-{number:03}.wav: {('left', 'right')[len(clips) % 2]}")
            now = end + generator.uniform(0.3, 1.5)
    chances = generator.dirichlet([0.2, 0.15, 1.2, 0.1], len(clips))
    scores = np.c_[generator.beta(6, 6, (len(clips), 3)), chances]

    def read(clip: Clip, most: float) -> np.ndarray:
        start = (clip.start or 0) % (call.seconds - 7)
        return read_start(replace(call, start=start, end=start + clip.seconds), most)

    started = time.process_time()
    with patch.object(page, "read_start", read):
        page.write_timeline(out, clips, speakers, scores, _SPACE)
    print(
        f"{len(clips):,} turns, {out.stat().st_size / 1e6:.0f} MB, {time.process_time() - started:.0f} CPU s"
    )


def main() -> None:
    call, out, hours, recordings = sys.argv[1:]
    write(clips_of([Path(call)])[0], Path(out), float(hours), int(recordings))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        browser = Browser(profile)
        browser.open(Path(out))
        loaded = browser.run("performance.now()")
        times = browser.run(_TIMED)
        painted = browser.run("performance.getEntriesByName('first-contentful-paint')[0].startTime")
        browser.close()
    print(f"First painted after {painted:.0f} ms, and loaded after {loaded:.0f} ms")
    print(
        f"A zoom takes {np.median(times[:-1]):.0f} ms, at most {max(times[:-1]):.0f}; turn {times[-1]:.0f} ms"
    )


if __name__ == "__main__":
    main()
