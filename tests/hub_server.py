"""A stand-in for the Hugging Face Hub on loopback: as much as the real client needs to push and pull."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_" + "madeUpForTests" * 2
OWNER = "me"

_REPO = r"(?P<repo>[^/]+/[^/]+)"


@dataclass
class Repo:
    private: bool
    commits: dict[str, dict[str, bytes]] = field(default_factory=dict)
    gated: bool = False  # anyone may list its files, and no one may read them

    @property
    def head(self):
        return list(self.commits)[-1]

    @property
    def files(self):
        return self.commits[self.head]

    def commit(self, files):
        self.commits[hashlib.sha1(repr([list(self.commits), list(files)]).encode()).hexdigest()] = files


class Refusal(Exception):
    def __init__(self, status, code=""):
        self.answer = status, {"error": code or "refused"}, {"X-Error-Code": code, "Retry-After": "7"}


class Hub(ThreadingHTTPServer):
    """`faults` maps a pattern of "METHOD path" to a status, "drop", "drop after" the work, or "cut" halfway."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.faults, self.requests = {}, {}, {}, []

    def publish(self, name, source, kind="model", gated=False):
        """Commit a folder's files, or texts by their names, and return the commit."""
        if isinstance(source, dict):
            files = {path: text.encode() for path, text in source.items()}
        else:
            files = {file.name: file.read_bytes() for file in source.iterdir()}
        self.blobs |= {hashlib.sha256(content).hexdigest(): content for content in files.values()}
        repo = self.repos.setdefault((kind, name), Repo(private=False, gated=gated))
        repo.commit(files)
        return repo.head


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        hub, line = self.server, f"{self.command} {unquote(urlsplit(self.path).path)}"
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.known = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        hub.requests.append(line)
        fault = next((fault for pattern, fault in hub.faults.items() if re.search(pattern, line)), None)
        if fault == "drop":
            return
        try:
            if isinstance(fault, int):
                raise Refusal(fault)
            status, body, headers = self.route(line)
        except Refusal as refusal:
            status, body, headers = refusal.answer
        if fault == "drop after":
            return
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    do_GET = do_HEAD = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass

    def route(self, line):
        api, prefix = rf"/api/(?P<kind>\w+)s/{_REPO}", r"/(?:(?P<kind>dataset|space)s/)?"
        routes = {
            "POST /api/repos/create": self.create,
            "POST /api/validate-yaml": lambda: (200, {}, {}),
            rf"POST {api}/preupload/main": self.preupload,
            rf"POST {api}/commit/main": self.commit,
            rf"PUT {api}/settings": self.settings,
            rf"GET {api}(?:/revision/(?P<revision>.+))?": self.info,
            rf"GET {api}/tree/(?P<revision>[^/]+)(?:/(?P<folder>.+))?": self.tree,
            rf"POST {prefix}{_REPO}\.git/info/lfs/objects/batch": self.batch,
            r"(?:PUT|GET) /storage/(?P<oid>\w+)": self.storage,
            rf"(?:GET|HEAD) {prefix}{_REPO}/resolve/(?P<revision>[^/]+)/(?P<name>.+)": self.resolve,
        }
        for pattern, handle in routes.items():
            if match := re.fullmatch(pattern, line):
                parts = match.groupdict()
                if "repo" in parts:
                    self.open(parts.pop("kind") or "model", parts.pop("repo"), parts.pop("revision", None))
                return handle(**parts)
        raise Refusal(404)

    def open(self, kind, name, revision):
        self.name, self.repo = name, self.server.repos.get((kind, name))
        if not self.repo or (self.repo.private and not self.known):
            raise Refusal(404 if self.known else 401, "RepoNotFound")
        if self.command in ("POST", "PUT"):
            self.may_write(name)
        self.sha = self.repo.head if revision in (None, "main") else revision
        if self.sha not in self.repo.commits:
            raise Refusal(404, "RevisionNotFound")
        self.files = self.repo.commits[self.sha]

    def may_write(self, name):
        if not self.known or not name.startswith(f"{OWNER}/"):
            raise Refusal(403 if self.known else 401)

    def create(self):
        asked = json.loads(self.body)
        kind, name = key = asked["type"], f"{asked['organization']}/{asked['name']}"
        self.may_write(name)
        status = 409 if key in self.server.repos else 200
        if status == 200:
            assert asked.get("sdk") == ("static" if kind == "space" else None)
            self.server.repos[key] = Repo(asked["visibility"] == "private")
            self.server.repos[key].commit({".gitattributes": b""})
        return status, {"url": f"{self.server.url}/{'' if kind == 'model' else f'{kind}s/'}{name}"}, {}

    def settings(self):
        self.repo.private = json.loads(self.body)["visibility"] == "private"
        return 200, {}, {}

    def info(self):
        return (
            200,
            {"id": self.name, "sha": self.sha, "private": self.repo.private, "gated": self.repo.gated},
            {},
        )

    def tree(self, folder):
        names = [name for name in self.files if not folder or name.startswith(f"{folder}/")]
        return (
            200,
            [{"type": "file", "path": n, "size": len(self.files[n]), "oid": self.oid(n)} for n in names],
            {},
        )

    def oid(self, name):
        content = self.files[name]
        if _is_large(name):
            return hashlib.sha256(content).hexdigest()
        return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()

    def preupload(self):
        files = [
            {"path": name, "uploadMode": "lfs" if _is_large(name) else "regular", "shouldIgnore": False}
            | ({"oid": self.oid(name)} if name in self.files else {})
            for name in (file["path"] for file in json.loads(self.body)["files"])
        ]
        return 200, {"files": files}, {}

    def batch(self):
        objects = json.loads(self.body)["objects"]
        for one in objects:
            if one["oid"] not in self.server.blobs:
                one["actions"] = {"upload": {"href": f"{self.server.url}/storage/{one['oid']}"}}
        return 200, {"objects": objects}, {}

    def storage(self, oid):
        if self.command == "GET":
            return 200, self.server.blobs[oid], {}
        assert hashlib.sha256(self.body).hexdigest() == oid
        self.server.blobs[oid] = self.body
        return 200, {}, {}

    def commit(self):
        files = dict(self.files)
        for key, value in ((line["key"], line["value"]) for line in map(json.loads, self.body.splitlines())):
            if key == "header" and value.get("parentCommit", self.sha) != self.sha:
                raise Refusal(412)
            if key == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif key == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            elif key == "deletedFile":
                del files[value["path"]]
        self.repo.commit(files)
        sha = self.repo.head
        return 200, {"commitOid": sha, "commitUrl": f"{self.server.url}/{self.name}/commit/{sha}"}, {}

    def resolve(self, name):
        if self.repo.gated:
            raise Refusal(403 if self.known else 401, "GatedRepo")
        if name not in self.files:
            raise Refusal(404, "EntryNotFound")
        content, oid = self.files[name], self.oid(name)
        headers = {"X-Repo-Commit": self.sha, "ETag": f'"{oid}"'}
        if _is_large(name) and self.command == "GET":
            return 302, b"", headers | {"Location": f"{self.server.url}/storage/{oid}"}
        return 200, content, headers


def _is_large(name):
    return name.endswith((".safetensors", ".bin"))
