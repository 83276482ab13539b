"""Files and folders named on a command line, as checked clips."""

from collections.abc import Sequence
from pathlib import Path

from benchmark.audio.clip import Clip, stamp_of
from benchmark.audio.facts import Facts, examine_all, gap_notes
from benchmark.audio.finder import file_status, recordings_under
from benchmark.support.errors import Problems
from benchmark.support.progress import note
from benchmark.support.wording import counted


def clips_of(paths: Sequence[Path]) -> list[Clip]:
    """In the order given. A folder stands for all the audio under it, sorted. Leaves the store alone."""
    problems = Problems()
    files: list[str] = []
    for path in map(Path, paths):
        if not path.is_dir():
            files.append(str(path))
            continue
        inside, notes = recordings_under(str(path))
        files += inside
        if not inside:
            problems.add(" ".join([f"The folder {path} holds no audio or video files.", *notes]))
        elif notes:
            note(f"{path}: {notes[0]}")
    if not paths:
        problems.add("No audio was given. Name a file or a folder.")
    present = {file: stamp_of(status) for file in files if (status := file_status(file))}
    if missing := [file for file in files if file not in present]:
        problems.add(f"{counted(len(missing), 'audio file')} not found. Check the path:", missing)
    facts = examine_all(present, "Checking audio", remember=False)
    if broken := [fault for fault in facts.values() if isinstance(fault, str)]:
        problems.add(f"{counted(len(broken), 'audio file')} can't be used:", broken)
    problems.refuse()
    for line in gap_notes(facts):
        note(line)
    return [
        found.clip(file, stamp=present[file]) for file in files if isinstance(found := facts[file], Facts)
    ]
