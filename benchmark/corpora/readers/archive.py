"""Fetches a corpus's archive from its makers. The folder appears whole and verified, or not at all."""

import hashlib
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit
from zipfile import BadZipFile, ZipFile, is_zipfile

import requests
from filelock import FileLock
from requests.adapters import HTTPAdapter
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn
from urllib3 import Retry

from benchmark.audio.finder import audio_under
from benchmark.contracts.corpus import Archive
from benchmark.support.errors import UserError
from benchmark.support.files import is_taken
from benchmark.support.progress import console, note
from benchmark.support.wording import counted

_TIMEOUT_SECONDS = 300  # of silence. A server may build the zip before it sends a byte
ATTEMPTS = 3
_RETRY = Retry(
    connect=ATTEMPTS - 1,
    read=ATTEMPTS - 1,
    other=0,  # such as a bad certificate
    status=5,  # a minute in all
    status_forcelist=(429, *range(500, 600)),
    backoff_factor=2,
    retry_after_max=120,
    raise_on_status=False,
)


@contextmanager
def workplace(folder: Path) -> Iterator[Path]:
    """Where one process at a time gathers what will become `folder`."""
    work = folder.parent / ".downloads" / folder.name
    work.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{work}.lock"):
        yield work


def fetch_archive(archive: Archive, folder: Path) -> None:
    folder = folder.resolve()  # an empty folder may be a link to a larger disk
    with workplace(folder) as work:
        if is_taken(folder):  # by the process that held the lock
            return
        failures = []
        for url in [archive.url] if isinstance(archive.url, str) else archive.url:
            note(f"  From {url}")
            shutil.rmtree(work, ignore_errors=True)  # what a killed download left
            work.mkdir()
            try:
                _receive(url, work / "archive.zip")
                content = _unpack(work / "archive.zip", work / "content")
                _verify(archive, content, aside=work)
                content.rename(folder)
                return
            except UserError as error:
                failures.append(f"{urlsplit(url).hostname}: {error}")
            finally:
                shutil.rmtree(work)
        raise UserError(" ".join(failures))


def digest_of(files: Iterable[tuple[str, str]]) -> str:
    """Of files' names and Git blob ids, so that a repository's listing gives it too."""
    return hashlib.sha256("".join(f"{name} {blob}\n" for name, blob in sorted(files)).encode()).hexdigest()


def release_digest(folder: Path, tables: Iterable[str] = ()) -> str:
    files = [*map(Path, audio_under(str(folder))), *(folder / name for name in tables)]
    return digest_of((file.name, _blob_id(file.read_bytes())) for file in files if file.is_file())


def _blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def new_session() -> requests.Session:
    session = requests.Session()
    session.headers["User-Agent"] = f"ser-benchmark/{version('ser-benchmark')}"  # Zenodo asks for a name
    for scheme in "http://", "https://":
        session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
    return session


def _receive(url: str, target: Path) -> None:
    with new_session() as session:
        for _ in range(ATTEMPTS):  # `Retry` ends where the body begins
            with request(session, url) as response, suppress(requests.RequestException):
                _save(response, target)
            if is_zipfile(target):  # a zip ends with its index, so this also finds a cut that HTTP hides
                return
    raise UserError(f"The server sent no whole zip file in {ATTEMPTS} attempts.")


def request(session: requests.Session, url: str) -> requests.Response:
    try:
        response = session.get(url, stream=True, timeout=_TIMEOUT_SECONDS)
    except requests.RequestException as error:
        raise UserError(f"The download failed: {error}.") from None
    if response.status_code == 200 and "html" not in response.headers.get("Content-Type", ""):
        return response
    response.close()
    answer = "a web page" if response.status_code == 200 else f"{response.status_code} {response.reason}"
    raise UserError(f"The server answered with {answer} instead of the file.")


def _save(response: requests.Response, target: Path) -> None:
    columns = BarColumn(20), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    size = response.headers.get("Content-Length", "")
    with target.open("wb") as file, Progress(*columns, console=console) as progress:
        task = progress.add_task("", total=int(size) if size.isdecimal() else None)
        for chunk in response.iter_content(2**18):
            progress.advance(task, file.write(chunk))


def _unpack(file: Path, folder: Path) -> Path:
    """Returns the folder of its content. `zipfile` makes no links, and writes nothing outside `folder`."""
    folder.mkdir()
    try:
        with ZipFile(file) as archive:
            size, free = (
                sum(member.file_size for member in archive.infolist()),
                shutil.disk_usage(folder).free,
            )
            if size > free:
                raise UserError(f"It unpacks to {size / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB are free.")
            archive.extractall(folder)
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"What the server sent can't be unpacked: {error}.") from None
    inside = list(folder.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder


def _verify(archive: Archive, content: Path, aside: Path) -> None:
    """Other content is kept under a name beside `aside`, since it may be our digest that is wrong."""
    found, digest = len(audio_under(str(content))), release_digest(content, archive.tables)
    if found != archive.audio_files:
        fault = f"It has {counted(found, 'audio file')}, where the release has {archive.audio_files:,}."
    elif archive.digest and digest != archive.digest:
        fault = "Its files differ from those of the release that this version knows."
    else:
        return
    kept = Path(f"{aside}-{digest[:8]}")
    if not kept.exists():
        content.rename(kept)
    raise UserError(f"{fault} It is kept in {kept}. If you trust it, move it into the corpus's place.")
