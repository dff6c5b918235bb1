"""A loopback server that answers as an OpenAI-compatible endpoint does."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

KEY = "sk-made-up/for+tests"


def completion(content, finish_reason="stop", logprobs=None, **message):
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"content": content, **message}}
    return 200, {"choices": [choice | {"logprobs": logprobs}]}, {}


def failure(status, message, code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, headers


@pytest.fixture
def stub(monkeypatch):
    """An endpoint whose `answer` gets the row's text, and returns a status, a body and headers."""
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    state = SimpleNamespace(requests=[], answer=lambda text: completion(f"kindly {text}"))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.requests.append(SimpleNamespace(body=request, headers=self.headers))
            if answer := state.answer(request["messages"][-1]["content"].rpartition("Text: ")[2]):
                status, body, headers = answer
                self.send_response(status)
                for name, value in {"Content-Type": "application/json", **headers}.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                self.wfile.write(body.encode() if isinstance(body, str) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        state.url = f"http://127.0.0.1:{server.server_port}/v1"
        yield state
        server.shutdown()
