import threading

import httpx2
import pytest
from huggingface_hub import constants, hf_api

from tests.hub_server import TOKEN, Hub


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """The stand-in, with the client pointed at it, and away from the user's token and cache."""
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        # The client reads its environment on import.
        for name, value in {
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub-cache"),
            "HF_TOKEN_PATH": str(tmp_path / "no-token"),
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(hf_api.api, "endpoint", server.url)
        send = httpx2.Client.send

        def send_here_alone(client, request, **options):
            if not str(request.url).startswith(f"{server.url}/"):
                pytest.fail(f"{request.url} is not the stand-in")
            return send(client, request, **options)

        monkeypatch.setattr(httpx2.Client, "send", send_here_alone)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between retries
        yield server
        server.shutdown()
