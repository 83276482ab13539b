"""CREMA-D's listed clips, from two stand-ins on loopback. The clips and their names are made up."""

import threading
from dataclasses import replace
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

import benchmark
from benchmark.contracts.corpus import HostedFile
from benchmark.corpora.listed import clip_hash, listed
from benchmark.corpora.readers.crema_d import CremaD
from tests.corpora.helpers import refusal
from tests.corpora.trees import write_lines

REAL = CremaD.repository
IDS = [f"{actor}_ABC_{code}_XX" for actor in (1001, 1002) for code in ("ANG", "SAD", "NEU")]
TABLES = {"votes/all.csv": "\n".join(["fileName", *IDS]).encode()}
AUDIO = {f"AudioWAV/{name}.wav": name.encode() * 9 for name in IDS}
WANTED = TABLES | dict(list(AUDIO.items())[:4])
RECIPE = {"corpora": {"part": {"corpus": "crema_d", "clip_list": "list.csv"}}, "upstreams": ["fbank"]}
POINTER = {"body": b"version https://git-lfs.github.com/spec/v1\n"}


def hosted(content):
    return HostedFile(sha256(content).hexdigest(), len(content))


def write_list(ids):
    files = {name: hosted(AUDIO.get(f"AudioWAV/{name}.wav", b"")) for name in ids}
    rows = (f"{clip_hash(name)},{file.sha256},{file.size}" for name, file in files.items())
    write_lines(Path("list.csv"), ["clip,sha256,bytes", *rows])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, host, name = self.path.split("/", 2)
        self.server.requests.append((host, name))
        answer = {"status": 200, "body": (TABLES | AUDIO)[name], "withheld": 0} | self.server.fault(
            host, name
        )
        self.send_response(answer["status"])
        self.send_header("Content-Length", str(len(answer["body"]) + answer["withheld"]))
        self.end_headers()
        self.wfile.write(answer["body"])

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, in_scratch_folder):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=lambda seconds: None))
    monkeypatch.setattr("benchmark.runner.download._get_checkpoint", lambda *arguments: None)
    write_list(IDS[:4])
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.fault = [], lambda host, name: {}
        urls = tuple(f"http://127.0.0.1:{server.server_port}/{host}" for host in ("first", "second"))
        tables, ids = (
            {name: hosted(content) for name, content in TABLES.items()},
            ("votes/all.csv", "fileName"),
        )
        stand_in = replace(REAL, table_urls=urls, audio_urls=urls, tables=tables, ids=ids)
        monkeypatch.setattr(CremaD, "repository", stand_in)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def downloaded():
    (folder,) = benchmark.download(RECIPE, data="data")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def test_only_the_listed_clips_are_fetched_and_only_once(server):
    assert downloaded() == downloaded() == WANTED
    assert server.requests == [("first", name) for name in WANTED]


@pytest.mark.parametrize("fault", [{"status": 404}, {"status": 429}, POINTER, {"body": b"x" * 10**5}])
def test_a_failing_host_is_asked_for_one_clip_and_then_left_alone(server, fault):
    server.fault = lambda host, name: fault if host == "first" and name in AUDIO else {}
    assert downloaded() == WANTED
    assert len({name for host, name in server.requests if host == "first" and name in AUDIO}) == 1


def test_a_broken_transfer_is_tried_again(server):
    server.fault = lambda host, name: {"withheld": 9} if len(server.requests) in (2, 3) else {}
    assert downloaded() == WANTED and {host for host, _ in server.requests} == {"first"}


def test_a_download_that_stops_gives_no_corpus_and_goes_on_where_it_was(server):
    first, *_, last = list(WANTED)[1:]
    server.fault = lambda host, name: {"body": AUDIO[last].lower()} if name == last else {}
    assert "SHA-256" in refusal(downloaded)
    assert "Corpora not found" in refusal(benchmark.run, RECIPE, data="data")
    next(Path("data/.downloads").glob(f"*/{first}")).write_bytes(b"cut short")
    server.requests, server.fault = [], lambda host, name: {}
    assert downloaded() == WANTED and server.requests == [("first", first), ("first", last)]


@pytest.mark.parametrize("empty_folder", [False, True])
def test_the_part_passes_neither_for_the_whole_nor_for_another_list(empty_folder):
    if empty_folder:
        Path("data/crema_d").mkdir(parents=True)
    downloaded()
    assert "Git LFS" in refusal(benchmark.download, "crema_d", data="data")
    write_list(IDS)
    assert "Corpora not found" in refusal(benchmark.run, RECIPE, data="data")
    assert downloaded() == TABLES | AUDIO


def test_the_whole_corpus_serves_a_list(server):
    write_lines(Path("data/CREMA-D/README.md"), [""])
    assert benchmark.download(RECIPE, data="data") == [Path("data/CREMA-D").resolve()] and not server.requests


def test_a_list_of_other_clips_or_without_hashes_fetches_no_audio(server):
    write_list([*IDS, "another"])
    assert "1 clip that" in refusal(downloaded)
    write_lines(Path("list.csv"), ["clip", clip_hash(IDS[0])])
    assert "can't be downloaded" in refusal(downloaded)
    assert server.requests == [("first", name) for name in TABLES]


def test_the_real_tables_and_the_suites_clips_have_their_hashes(real_corpus):
    folder = real_corpus("crema_d")
    assert {name: hosted((folder / name).read_bytes()) for name in REAL.tables} == REAL.tables
    files = {clip_hash(path.stem): path for path in (folder / "AudioWAV").iterdir()}
    for clip, row in listed(Path(__file__).parents[2] / "recipes/suite/crema_d.csv").items():
        assert hosted(files[clip].read_bytes()) == (row["sha256"], int(row["bytes"]))
