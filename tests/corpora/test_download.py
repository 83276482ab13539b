"""Every address here is on loopback."""

import io
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import pytest

import benchmark
from benchmark.corpora.readers.archive import digest_of, release_digest
from benchmark.corpora.readers.crema_d import CremaD
from benchmark.corpora.readers.emodb import EmoDb
from benchmark.plugins import registry
from tests.corpora.helpers import refusal
from tests.corpora.trees import write_lines

FILES = {"wav/03a01Fa.wav": b"hello\n", "wav/08a01Wa.wav": b"", "notes.txt": b"notes"}
BLOBS = [  # as `git hash-object` gives them
    ("03a01Fa.wav", "ce013625030ba8dba906f756967f9e9ca394464a"),
    ("08a01Wa.wav", "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"),
]


def zipped(files):
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


WHOLE = zipped(FILES)
CUT = {"body": WHOLE[:99], "withheld": len(WHOLE) - 99}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """The first requests get the server's `faults`, and the others its own settings."""
        server = self.server
        answer = vars(server) | (server.faults.pop(0) if server.faults else {})
        server.requests.append(self.path)
        server.agent = self.headers["User-Agent"]
        if not answer["status"]:  # it hangs up
            return
        self.send_response(answer["status"])
        self.send_header("Content-Length", str(len(answer["body"]) + answer["withheld"]))
        for name, value in answer.get("headers", {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer["body"])
        server.after_sending()

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Stands in for the makers of every corpus."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.status, server.withheld = WHOLE, 200, 0
        server.requests, server.faults = [], []
        server.after_sending = lambda: None
        server.url = f"http://127.0.0.1:{server.server_port}/corpus.zip"
        for name in registry.installed("corpus"):
            if (reader := registry.load("corpus", name)).archive:
                monkeypatch.setattr(reader, "archive", replace(reader.archive, url=server.url))
        monkeypatch.setattr(CremaD, "repository", None)  # test_repository.py has its stand-in
        monkeypatch.setattr(EmoDb, "archive", replace(EmoDb.archive, audio_files=2, digest=digest_of(BLOBS)))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=waits.append))
    return waits


def written(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_corpus_is_downloaded_once_with_its_terms(cli, server):
    server.body = zipped({f"top-1a2b/{name}": content for name, content in FILES.items()})
    status, _, stderr = cli("download", "emodb", "emodb", "--data", "here")
    assert status == 0 and "Terms: CC0" in stderr and "Burkhardt" in stderr
    assert server.agent.startswith("ser-benchmark/")
    assert written("here") == {f"emodb/{name}": content for name, content in FILES.items()}
    Path("here/emodb/notes.txt").write_text("mine")
    assert benchmark.download("emodb", data="here") == [Path("here/emodb").resolve()]
    assert len(server.requests) == 1 and Path("here/emodb/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "fault",
    [{"status": 429}, {"status": 500}, {"status": 503}, {"status": None}, CUT, {"body": WHOLE[:99]}],
)
def test_a_passing_fault_is_retried(server, fault):
    server.faults = [fault, fault]
    benchmark.download("emodb", data="data")
    assert written("data/emodb") == FILES and len(server.requests) == 3


def test_a_busy_server_is_waited_for_as_it_asks_but_not_for_hours(server, waits):
    server.faults = [{"status": 429, "headers": {"Retry-After": seconds}} for seconds in ("7", "86400")]
    benchmark.download("emodb", data="data")
    assert waits == [7, 120]


@pytest.mark.parametrize(
    ("fault", "message", "requests"),
    [
        ({"status": 403}, "403 Forbidden", 1),
        ({"status": 404}, "404 Not Found", 1),
        ({"status": 202, "body": b""}, "202 Accepted", 1),
        ({"body": b"Are you a robot?", "headers": {"Content-Type": "text/html"}}, "a web page", 1),
        ({"status": 503}, "503 Service Unavailable", 6),
        ({"status": None}, "The download failed", 3),
        (CUT, "no whole zip file", 3),
        ({"body": WHOLE.replace(b"notes.txtnotes", b"notes.txtnotez")}, "Bad CRC", 1),
    ],
)
def test_a_bad_download_leaves_nothing_and_says_what_to_do(server, fault, message, requests):
    vars(server).update(fault)
    error = refusal(benchmark.download, "emodb", data="data")
    assert message in error and EmoDb.archive.page in error and len(server.requests) == requests
    assert written("data") == {} and not Path("data/emodb").exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"wav/03a01Fa.wav": b"hello\n", "notes.txt": b""}, "1 audio file, where the release has 2"),
        (FILES | {"wav/03a01Fa.wav": b"jello\n"}, "files differ"),
        ({name.replace("Fa", "Ta"): content for name, content in FILES.items()}, "files differ"),
    ],
)
def test_a_whole_archive_that_is_not_the_release_is_kept_aside(server, files, message):
    server.body = zipped(files)
    for _ in range(2):
        error = refusal(benchmark.download, "emodb", data="data")
    (kept,) = filter(Path.is_dir, Path("data/.downloads").resolve().iterdir())
    assert message in error and str(kept) in error and not Path("data/emodb").exists()
    server.status = 404
    refusal(benchmark.download, "emodb", data="data")
    assert written(kept) == files


@pytest.mark.parametrize("fault", [{"status": 404}, {"body": zipped(FILES | {"laryngo/03a01Fa.wav": b""})}])
def test_the_second_address_serves_when_the_first_does_not(server, monkeypatch, fault):
    monkeypatch.setattr(EmoDb, "archive", replace(EmoDb.archive, url=(f"{server.url}1", f"{server.url}2")))
    server.faults = [fault, {"status": 403}]
    assert "403 Forbidden" in refusal(benchmark.download, "emodb", data="data")
    server.faults = [fault]
    benchmark.download("emodb", data="data")
    assert written("data/emodb") == FILES and server.requests == ["/corpus.zip1", "/corpus.zip2"] * 2


def test_the_size_of_what_is_missing_is_said_first(cli, server):
    write_lines(Path("data/nemo/data.tsv"), [""])
    server.status = 404
    stderr = cli("download", "urdu", "nemo", "ased", "quechua", "--data", "data")[2]
    assert stderr.splitlines()[0] == "To download: about 218 MB, and quechua, whose size is not known."


def test_an_archive_writes_only_inside_its_folder(server, tmp_path):
    server.body = zipped(FILES | {"../../../../up.txt": b"", f"{tmp_path}/absolute.txt": b""})
    benchmark.download("emodb", data="data")
    assert all(name.startswith("data/emodb/") for name in written(tmp_path))


def test_an_archive_too_large_for_the_disk_is_not_unpacked(monkeypatch):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr("shutil.disk_usage", lambda folder: usage._replace(free=10))
    assert "are free" in refusal(benchmark.download, "emodb", data="data")


def test_a_killed_download_leaves_no_corpus_and_is_cleared_away(server):
    code = f"""
from pathlib import Path
from benchmark.corpora.readers.archive import Archive, fetch_archive
fetch_archive(Archive({server.url!r}, "", 2), Path("data/emodb"))
"""
    server.withheld, server.after_sending = 9, lambda: (process.kill(), process.wait())
    process = subprocess.Popen([sys.executable, "-c", code])
    assert process.wait() == -9
    assert Path("data/.downloads/emodb").is_dir() and not Path("data/emodb").exists()
    server.withheld = 0
    benchmark.download("emodb", data="data")
    assert written("data") == {f"emodb/{name}": content for name, content in FILES.items()}


UPSTREAM = """
from pathlib import Path
from benchmark_upstreams.fbank import Fbank

class Fetched(Fbank):
    def __init__(self, size: int = 1):
        super().__init__()

    @classmethod
    def download(cls, **options):
        Path(f"checkpoint-{1 // options['size'] + options['size']}").touch()
"""


def test_a_recipe_gets_all_that_it_can_and_names_the_rest(cli, tmp_path):
    write_lines(tmp_path / "plugin.py", [UPSTREAM])
    recipe = """
corpora: {a: iemocap, b: {corpus: emodb, path: berlin}, c: crema_d, d: synthetic}
upstreams: [{name: bad, upstream: plugin.py:Fetched, size: 0}, {name: good, upstream: plugin.py:Fetched}]
"""
    write_lines(tmp_path / "mine.yaml", [recipe])
    status, _, stderr = cli("download", "mine.yaml", "--data", "data", "--set", "upstreams.good.size=7")
    assert status == 2 and "Found 3 problems" in stderr
    assert all(
        text in stderr for text in ("sail.usc.edu/iemocap", "Git LFS", "upstreams.bad: ZeroDivisionError")
    )
    assert written("berlin") == FILES and Path("checkpoint-7").exists()


def test_names_are_checked_before_anything_is_fetched(server):
    assert "Did you mean 'ravdess'?" in refusal(benchmark.download, "emodb", "ravdes", data="data")
    assert "none is named" in refusal(benchmark.download, "emodb", data="data", overrides={"seeds": [1]})
    assert not server.requests


def test_a_run_without_its_open_corpora_names_the_command(tmp_path):
    recipe = {"corpora": ["emodb", "iemocap", "nemo"], "upstreams": ["fbank"]}
    error = refusal(benchmark.run, recipe, data="my data")
    assert f"benchmark download emodb nemo --data '{tmp_path}/my data'\n" in error


@pytest.mark.parametrize(
    ("name", "archive"),
    [(name, registry.load("corpus", name).archive) for name in ("emodb", "nemo", "ased", "urdu")],
)
def test_a_real_corpus_has_its_digest(real_corpus, name, archive):
    assert release_digest(real_corpus(name), archive.tables) == archive.digest
