"""An OIDC login is renewed once and saved, since a refresh token may work only once."""

import base64
import json
import os
import threading
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._system import files
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import credentials


def id_token(seconds_left):
    claims = json.dumps({"exp": int(time.time()) + seconds_left}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


class Issuer(BaseHTTPRequestHandler):
    """Like Dex, it takes each refresh token once."""

    def answer(self, status, data):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    def do_GET(self):
        self.answer(200, {"token_endpoint": f"{self.server.url}/token"})

    def do_POST(self):
        form = dict(urllib.parse.parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        issued = self.server.issued
        if form["refresh_token"] != f"refresh-{len(issued)}":
            return self.answer(400, {"error": "invalid_grant"})
        issued.append(id_token(3600))
        self.server.client = self.headers["Authorization"] or form["client_id"]
        tokens = {"id_token": issued[-1], "access_token": "unused", "refresh_token": f"refresh-{len(issued)}"}
        return self.answer(200, tokens)


@pytest.fixture
def issuer(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Issuer) as server:
        server.url, server.issued = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def login(tmp_path, issuer):
    """Writes the user's entry in a file of its own, and gives that file."""

    def write(**changes):
        settings = {
            "idp-issuer-url": issuer.url,
            "client-id": "kubectl",
            "client-secret": "hunter2",
            "id-token": id_token(-60),
            "refresh-token": "refresh-0",
        } | {key.replace("_", "-"): value for key, value in changes.items()}
        provider = {"name": "oidc", "config": {key: value for key, value in settings.items() if value}}
        users = [{"name": "other", "user": {"token": "theirs"}}, {"name": "me", "user": {"auth-provider": provider}}]
        cluster = {
            "clusters": [{"name": "a", "cluster": {"server": "https://a.invalid"}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "me"}}],
            "current-context": "a",
        }
        (tmp_path / "cluster").write_text(yaml.safe_dump(cluster))
        (tmp_path / "users").write_text(yaml.safe_dump({"users": users}))
        (tmp_path / "users").chmod(0o600)
        return tmp_path / "users"

    return write


def token_sent(folder):
    source = credentials.find("", "", {"KUBECONFIG": f"{folder}/cluster:{folder}/users"})
    return credentials.load(source, str(folder))[0].api_key["BearerToken"].removeprefix("Bearer ")


def test_a_renewed_login_serves_the_next_connection_and_kubectl(tmp_path, issuer, login):
    path = login()
    expected = yaml.safe_load(path.read_text())
    assert [token_sent(tmp_path), token_sent(tmp_path)] == issuer.issued * 2
    expected["users"][1]["user"]["auth-provider"]["config"] |= {
        "id-token": issuer.issued[0],
        "refresh-token": "refresh-1",
    }
    assert (yaml.safe_load(path.read_text()), path.stat().st_mode & 0o777) == (expected, 0o600)
    assert issuer.client == f"Basic {base64.b64encode(b'kubectl:hunter2').decode()}"


def test_of_many_workers_one_renews_it(tmp_path, issuer, login):
    login()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(token_sent, [tmp_path] * 8)) == issuer.issued * 8


def test_a_public_client_with_no_id_token_yet_gets_one(tmp_path, issuer, login):
    login(client_secret="", id_token="")
    assert ([token_sent(tmp_path)], issuer.client) == (issuer.issued, "kubectl")


def test_a_valid_login_is_left_alone(tmp_path, issuer, login):
    valid = id_token(120)
    before = login(id_token=valid).stat()
    assert (token_sent(tmp_path), issuer.issued, (tmp_path / "users").stat().st_ino) == (valid, [], before.st_ino)


def test_a_read_only_kubeconfig_is_refused_before_its_token_runs_out(tmp_path, login, monkeypatch):
    login(id_token=id_token(3600))
    # The tests may run as root, who can write anywhere.
    monkeypatch.setattr(os, "access", lambda _path, mode: mode != os.W_OK)
    with pytest.raises(AscendError, match="cannot be written"):
        token_sent(tmp_path)


def test_the_refresh_token_is_not_spent_if_the_new_one_could_not_be_saved(tmp_path, issuer, login, monkeypatch):
    def disk_full(*_given):
        raise OSError(28, "No space left on device")

    login()
    monkeypatch.setattr(files, "write", disk_full)
    with pytest.raises(AscendError, match="cannot be written"):
        token_sent(tmp_path)
    assert issuer.issued == []


@pytest.mark.parametrize("refresh_token", ["spent-hunter2", ""])
def test_a_login_that_cannot_be_renewed_is_named_without_its_secrets(tmp_path, login, refresh_token):
    before = login(refresh_token=refresh_token).read_text()
    with pytest.raises(AscendError, match="Log in again") as refused:
        token_sent(tmp_path)
    assert "hunter2" not in str(refused.value)
    assert (tmp_path / "users").read_text() == before
