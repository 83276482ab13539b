"""As much of the Hugging Face hub as a download needs, on loopback."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

REPOSITORY = "lab/tiny"


class Hub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.commits, self.branches, self.sent, self.gated = {}, {}, [], False

    def push(self, folder, branch="main"):
        commit = hashlib.sha1(str(folder).encode()).hexdigest()
        self.commits[commit], self.branches[branch] = folder, commit
        return commit


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        repository, _, rest = self.path[1:].partition("/resolve/")
        revision, _, name = rest.partition("/")
        commit = self.server.branches.get(revision, revision)
        if repository != REPOSITORY:
            return self._answer(401, {"X-Error-Code": "RepoNotFound"})
        if self.server.gated:
            return self._answer(401, {"X-Error-Code": "GatedRepo"})
        if commit not in self.server.commits:
            return self._answer(404, {"X-Error-Code": "RevisionNotFound"})
        if not (file := self.server.commits[commit] / name).exists():
            return self._answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        content = file.read_bytes()
        self._answer(200, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest()}, len(content))
        if self.command == "GET":
            self.server.sent.append(name)
            self.wfile.write(content)
        return None

    do_GET = do_HEAD

    def _answer(self, status, headers, length=0):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": length}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(cache, monkeypatch):
    """With an empty cache. The client reads its environment once, so its constants are set instead."""
    with Hub() as hub:
        address = f"http://127.0.0.1:{hub.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(cache),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
