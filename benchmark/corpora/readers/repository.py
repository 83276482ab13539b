"""Fetches listed clips one by one from their makers. The folder appears whole and verified, or not at all."""

import csv
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

import requests

from benchmark.contracts.corpus import HostedFile, Repository
from benchmark.corpora.listed import clip_hash
from benchmark.corpora.readers.archive import ATTEMPTS, new_session, request, workplace
from benchmark.support.errors import UserError
from benchmark.support.files import is_taken
from benchmark.support.progress import bar, note
from benchmark.support.wording import counted


def fetch_clips(repository: Repository, clips: Mapping[str, HostedFile], folder: Path) -> None:
    """`clips` are by the hashes of their ids. What has arrived is kept for the next attempt."""
    with workplace(folder) as work, new_session() as session:
        if is_taken(folder):  # by the process that held the lock
            return
        hosts = _Hosts(session, repository.table_urls)
        for name, file in repository.tables.items():
            hosts.fetch(name, file, work)
        table, column = repository.ids
        with (work / table).open(encoding="utf-8", newline="") as stream:
            ids = {clip_hash(row[column]): row[column] for row in csv.DictReader(stream)}
        if unknown := clips.keys() - ids.keys():
            raise UserError(f"The list has {counted(len(unknown), 'clip')} that the makers' table lacks.")
        hosts = _Hosts(session, repository.audio_urls)
        with bar(f"  {counted(len(clips), 'clip')}") as done:
            for number, (clip, file) in enumerate(clips.items(), 1):
                hosts.fetch(repository.audio.format(ids[clip]), file, work)
                done(number / len(clips))
        work.rename(folder)


class _Hosts:
    """One that fails goes last, so that it is not waited for again with every file."""

    def __init__(self, session: requests.Session, urls: tuple[str, ...]) -> None:
        self._session, self._urls = session, list(urls)

    def fetch(self, name: str, file: HostedFile, folder: Path) -> None:
        target = folder / name
        if target.is_file() and _matches(target.read_bytes(), file):
            return
        failures = []
        for url in tuple(self._urls):
            try:
                content = self._receive(f"{url}/{name}", file)
            except UserError as error:
                failures.append(f"{urlsplit(url).hostname}: {error}")
                self._urls.append(self._urls.pop(0))
                continue
            if failures:
                note(f"  {' '.join(failures)} Going on with {urlsplit(url).hostname}.")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
            return
        raise UserError(f"Can't get {name}. {' '.join(failures)}")

    def _receive(self, url: str, file: HostedFile) -> bytes:
        for _ in range(ATTEMPTS):  # the session's own retries end where the body begins
            content = b""
            with request(self._session, url) as response:
                try:
                    for chunk in response.iter_content(2**18):
                        if len(content := content + chunk) > file.size:
                            break
                except requests.RequestException:
                    continue
            if _matches(content, file):
                return content
            raise UserError("What it sent does not have the file's SHA-256.")
        raise UserError(f"The transfer broke off in {ATTEMPTS} attempts.")


def _matches(content: bytes, file: HostedFile) -> bool:
    return sha256(content).hexdigest() == file.sha256
