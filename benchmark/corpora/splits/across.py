"""The leak checks between corpora."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from benchmark.contracts.corpus import SOURCE
from benchmark.corpora.rows import Corpus, Row
from benchmark.corpora.splits.leaks import pairs, same_audio, same_speakers, speaker_key
from benchmark.support.wording import counted, listing

BySource = dict[Corpus, list[Row]]
Namesakes = dict[Corpus, list[str]]  # the names of a corpus's test speakers that each source has too

_NAMESAKES = "They are taken to be different people; if they are not, scores will be too high."


class LearntRows:
    """The rows that each source is learnt from, indexed so that one pass checks a corpus against them all."""

    def __init__(self, learnt: Mapping[Corpus, list[Row]]) -> None:
        self._by_sound: dict[str, list[tuple[Corpus, Row]]] = defaultdict(list)
        self._by_speaker: dict[str, list[tuple[Corpus, Row]]] = defaultdict(list)
        self._holders: dict[str, list[Corpus]] = defaultdict(list)  # of each sound, in any split
        for source, rows in learnt.items():
            for sound in {row.sound for row in source.rows if row.sound}:
                self._holders[sound].append(source)
            for row in rows:
                if row.sound:
                    self._by_sound[row.sound].append((source, row))
            for row in _one_per_speaker(rows):
                self._by_speaker[speaker_key(row.speaker)].append((source, row))

    def check_test(self, corpus: Corpus, test: list[Row]) -> Namesakes:
        for source, repeats in self._repeats(corpus, test).items():
            summary = f"the same audio is in its test split and in {_learnt([source])}. Remove it from one:"
            corpus.complain(summary, pairs(repeats))
        return self._check_speakers(corpus, _one_per_speaker(test))

    def check_dev(self, corpus: Corpus, dev: list[Row]) -> None:
        """Of a pooled source, in an index of the train splits."""
        for source, repeats in self._repeats(corpus, dev).items():
            summary = f"the same audio is in its dev split and in the train split of {source.key}."
            corpus.complain(f"{summary} Remove it from one:", pairs(repeats))

    def check_adaptation(self, corpus: Corpus, adapt: list[Row]) -> None:
        """No test clip leaks this way, and one table may serve as source and target, so it only warns."""
        if found := self._repeats(corpus, adapt):
            labelled = {row for repeats in found.values() for row in repeats}
            holder = _learnt(found)
            corpus.warn(
                f"{holder[0].upper()}{holder[1:]} holds, with labels, the audio of {len(labelled):,} of its "
                f"{counted(len(adapt), 'adaptation clip')}, such as {min(row.id for row in labelled)}. "
                "Its scores do not show adaptation to a corpus without labels."
            )

    def _repeats(self, corpus: Corpus, rows: list[Row]) -> dict[Corpus, dict[Row, Row]]:
        near = _look_up(self._by_sound, (row.sound for row in rows), corpus)
        return {source: found for source, theirs in near.items() if (found := same_audio(rows, theirs))}

    def _check_speakers(self, corpus: Corpus, speakers: list[Row]) -> Namesakes:
        """A name is only known to mean one person within one corpus."""
        near = _look_up(self._by_speaker, (speaker_key(row.speaker) for row in speakers), corpus)
        sharing_audio = {source for row in corpus.rows for source in self._holders.get(row.sound, ())}
        namesakes = {}
        for source, theirs in near.items():
            if source.reader.synthetic:
                continue
            published = source.reader.official and corpus.reader.official
            one_release = published and type(source.reader) is type(corpus.reader)
            if one_release or source in sharing_audio or source.path.resolve() == corpus.path.resolve():
                summary = (
                    f"the same speaker is in its test split and in {_learnt([source])}. Keep each in one:"
                )
                corpus.complain(summary, same_speakers(speakers, theirs))
            elif not published:
                namesakes[source] = same_speakers(speakers, theirs)
        return namesakes


def warn_of_namesakes(corpus: Corpus, namesakes: Namesakes) -> None:
    if people := sorted(set().union(*namesakes.values())):
        shared = f"{counted(len(people), 'speaker name')}, such as {people[0]}"
        corpus.warn(f"Test and {_learnt(namesakes)} share {shared}. {_NAMESAKES}")


def warn_of_namesakes_in_matrix(found: Mapping[Corpus, Namesakes]) -> None:
    """In the same words for every corpus, so that a report says it once."""
    people = [name for namesakes in found.values() for names in namesakes.values() for name in names]
    for corpus in filter(found.__getitem__, found):
        corpus.warn(f"Some speaker names, such as {min(people)}, are in more than one corpus. {_NAMESAKES}")


def _look_up(index: Mapping[str, list[tuple[Corpus, Row]]], keys: Iterable[str], asking: Corpus) -> BySource:
    """The other sources' rows under these keys."""
    found = defaultdict(list)
    for key in dict.fromkeys(keys):
        for source, row in index.get(key, ()):
            if source is not asking:
                found[source].append(row)
    return found


def _one_per_speaker(rows: list[Row]) -> list[Row]:
    return list({row.speaker: row for row in rows if row.speaker}.values())


def _learnt(sources: Iterable[Corpus]) -> str:
    keys = sorted(source.key for source in sources)
    return "the source's train or dev" if keys == [SOURCE] else f"the train or dev of {listing(keys)}"
