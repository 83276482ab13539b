"""Finds each corpus and builds its reader, without reading anything."""

import hashlib
import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from benchmark.contracts.corpus import HostedFile, Reader
from benchmark.corpora.design import Design
from benchmark.corpora.listed import listed
from benchmark.corpora.readers.common import children
from benchmark.corpora.spec import CorpusSpec
from benchmark.plugins import registry
from benchmark.plugins.options import checked, parameters
from benchmark.support.errors import Problems, UserError, suggest
from benchmark.support.escape import plain_text
from benchmark.support.files import is_taken
from benchmark.support.hashing import digest
from benchmark.support.home import cache_folder, data_folder
from benchmark.support.source import located
from benchmark.support.wording import unique


class MissingCorpora(UserError):
    def __init__(self, message: str, keys: list[str] | None = None) -> None:
        super().__init__(message)
        self.keys = keys or []


def locate_all(design: Design, data: Path) -> dict[str, Path]:
    """Where each corpus lies, by its key."""
    problems = Problems()
    found: dict[str, Path] = {}
    absent: dict[str, list[str]] = {}
    downloadable = []
    for key, spec in design.specs.items():
        try:
            reader = reader_of(spec, design.place(key))
        except UserError as error:
            problems.add(str(error))
            continue
        if key in design.sources and spec.adapt:
            problems.add(
                f"{design.place(key)}.adapt: only a target has an unlabelled set. Move the key there."
            )
        found[key] = location(spec, reader, data)
        if not (reader.synthetic or found[key].exists()):
            absent[key] = [f"{key} ({spec.corpus}): looked for {found[key]}"]
            if reader.archive and not spec.path:
                downloadable.append(spec.corpus)
            if hosted_clips(spec, reader):
                absent[key].append(
                    "  `benchmark download` gets its listed clips, if it is given this recipe."
                )
            elif reader.obtain:
                absent[key].append(f"  {reader.obtain}")
        if spec.adapt and not spec.adapt.exists():
            absent.setdefault(key, []).append(f"{key}, its `adapt` set: looked for {spec.adapt}")
    problems.refuse()
    if absent:
        lines = [f"  {plain_text(line)}" for lines in absent.values() for line in lines]
        remedy = "Put each there, or give its `path`, or name their folder with --data."
        if downloadable:
            command = plain_text(download_command(downloadable, data))
            remedy += f"\nTo get the open corpora from their makers:\n  {command}"
        raise MissingCorpora("\n".join(["Corpora not found:", *lines, remedy]), list(absent))
    return found


def reader_of(spec: CorpusSpec, where: str) -> Reader:
    try:
        plugin = registry.load("corpus", spec.corpus)
    except UserError as error:
        raise UserError(f"{where}: {error}") from error
    known = [*CorpusSpec.model_fields, *parameters(plugin)]
    for name in spec.options:
        if name not in known:
            raise UserError(f"{where}: unknown key '{name}'. {suggest(name, known)}")
    options = checked(plugin, spec.options, where)
    try:
        return plugin(**options)
    except Exception as error:
        raise reader_failure(spec, where, error) from error


def reader_failure(spec: CorpusSpec, where: str, error: Exception) -> UserError:
    if isinstance(error, UserError):
        return UserError(f"{where}: {error}")
    return UserError(f"{where}: the reader '{spec.corpus}' failed with {located(error)}")


def hosted_clips(spec: CorpusSpec, reader: Reader) -> dict[str, HostedFile]:
    """Those of its list, by their hashes, if they can be downloaded one by one."""
    if not (spec.clip_list and reader.repository) or spec.path:
        return {}
    rows = listed(spec.clip_list)
    if not all(row.get("sha256") and (row.get("bytes") or "").isdecimal() for row in rows.values()):
        return {}
    return {clip: HostedFile(row["sha256"], int(row["bytes"])) for clip, row in rows.items()}


def can_download(spec: CorpusSpec, reader: Reader) -> bool:
    return bool(reader.archive or hosted_clips(spec, reader))


def download_command(corpora: Iterable[str], data: Path) -> str:
    option = [] if data == data_folder() else ["--data", str(data)]
    return shlex.join(["benchmark", "download", *unique(corpora), *option])


def _as_unpacked(data: Path, name: str, reader: Reader) -> Path | None:
    """`git clone` makes EmoTale/, and an archive IEMOCAP_full_release/."""
    found = children(data, name, name.replace("_", "-"))
    found = found or [folder for folder in children(data, *reader.folders) if folder.is_dir()]
    if len(found) > 1:
        raise UserError(f"{found[0]} and {found[1]} may both be {name}. Set its `path` to one.")
    return found[0] if found else None


def location(spec: CorpusSpec, reader: Reader, data: Path) -> Path:
    name = Path(spec.corpus.rpartition(":")[0]).stem if registry.is_file(spec.corpus) else spec.corpus
    if reader.synthetic and not spec.path:
        settings = hashlib.sha256(repr(sorted(spec.options.items())).encode()).hexdigest()[:12]
        return cache_folder() / "synthetic" / f"{name}-{settings}"
    path = spec.path or data / name
    if not spec.path and not path.exists():
        path = _as_unpacked(data, name, reader) or path
    if not is_taken(path) and (clips := hosted_clips(spec, reader)):
        # Apart, so that a recipe which wants the whole corpus, or other clips, never finds these.
        path = data / f"{name}_part_{digest(clips)[:8]}"
    # Links are kept, since a manifest's paths are relative to where the user sees it.
    return Path(os.path.abspath(path.expanduser()))  # noqa: PTH100
