"""Every address here is on loopback."""

import io
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from zipfile import ZipFile

import pytest

import benchmark
from benchmark.corpora.archive import digest_of, release_digest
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


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests += 1
        server.agent = self.headers["User-Agent"]
        self.send_response(server.status)
        self.send_header("Content-Length", str(len(server.body) + server.withheld))
        self.end_headers()
        self.wfile.write(server.body)
        server.after_sending()

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Stands in for the makers of every corpus."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.status, server.withheld, server.requests = zipped(FILES), 200, 0, 0
        server.after_sending = lambda: None
        server.url = f"http://127.0.0.1:{server.server_port}/corpus.zip"
        for name in registry.installed("corpus"):
            if (reader := registry.load("corpus", name)).archive:
                monkeypatch.setattr(reader, "archive", replace(reader.archive, url=server.url))
        monkeypatch.setattr(EmoDb, "archive", replace(EmoDb.archive, audio_files=2, digest=digest_of(BLOBS)))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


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
    assert server.requests == 1 and Path("here/emodb/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"status": 404}, "404"),
        ({"withheld": 9}, "The download failed"),
        ({"body": b"<html>Are you a robot?"}, "can't be unpacked"),
        ({"body": zipped(FILES).replace(b"notes.txtnotes", b"notes.txtnotez")}, "Bad CRC"),
        ({"body": zipped({"wav/03a01Fa.wav": b"hello\n"})}, "1 audio files, where the release has 2"),
        ({"body": zipped(FILES | {"wav/03a01Fa.wav": b"jello\n"})}, "files differ"),
        ({"body": zipped(FILES).replace(b"03a01Fa", b"03a01Ta")}, "files differ"),
    ],
)
def test_a_bad_download_leaves_nothing_and_says_what_to_do(server, fault, message):
    vars(server).update(fault)
    error = refusal(benchmark.download, "emodb", data="data")
    assert message in error and EmoDb.archive.page in error
    assert written("data") == {} and not Path("data/emodb").exists()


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
from benchmark.corpora.archive import Archive, fetch_archive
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
    assert server.requests == 0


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
