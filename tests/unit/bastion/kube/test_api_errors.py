"""Answers that a real API server cannot be made to give on demand. The rest is tested against a real one."""

import contextlib
import json
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import kubernetes
import pytest
import urllib3
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import client as kube_client
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import credentials, eviction
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.client import NODE, ApiError, Cluster, ClusterTooOld
from lab.host import CHECKOUT
from support.kube_objects import pod

LATER = {"reason": "Conflict", "message": "try later"}


@contextlib.contextmanager
def serving(tls=None):
    """Each of `answers` is a status, or a status and a body. 0 hangs up."""
    answers, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=json.loads(body or "null")))
            entry = answers.pop(0)
            status, data = entry if isinstance(entry, tuple) else (entry, LATER)
            if status:
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(data).encode())

        do_GET = do_PATCH = do_POST = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield SimpleNamespace(
                url=f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}", answers=answers, requests=requests
            )
        finally:
            server.shutdown()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(kube_client, "RETRY_DELAYS", (0, 0, 0, 0))
    with serving() as running:
        yield running


def connect(folder, server, user=None, **cluster):
    config = {
        "clusters": [{"name": "a", "cluster": {"server": server.url, **cluster}}],
        "users": [{"name": "me", "user": user or {}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "me"}}],
        "current-context": "a",
    }
    (folder / "config").write_text(json.dumps(config))
    return Cluster(credentials.find(str(folder / "config"), "", {}), str(folder))


@pytest.fixture
def cluster(tmp_path, server):
    return connect(tmp_path, server)


def test_passing_trouble_is_retried(server, cluster):
    server.answers += [409, 429, 500, 503, 200]
    cluster.merge(NODE, "a", {})
    assert server.answers == []


@pytest.mark.parametrize(("status", "tries"), [(429, 5), (503, 5), (409, 5), (422, 1)])
def test_retries_are_bounded_and_end_in_a_clear_error(server, cluster, status, tries):
    server.answers += [status] * 10
    with pytest.raises(ApiError, match=f"answered {status} to patch /api/v1/nodes/a: try later"):
        cluster.merge(NODE, "a", {})
    assert len(server.answers) == 10 - tries


def test_a_restart_is_waited_out_but_a_server_that_never_answered_is_not(server, cluster):
    server.answers += [0] * 5
    with pytest.raises(ApiError) as silence:
        cluster.get(NODE, "a")
    assert (silence.value.status, bool(silence.value.fix)) == (0, True)
    server.answers += [200, *[0] * 20, 200]
    assert cluster.get(NODE, "a") == cluster.get(NODE, "a") == LATER


@pytest.mark.parametrize("status", [502, 503, 504])
def test_a_restart_behind_a_proxy_is_waited_out(server, cluster, status):
    server.answers += [200, *[status] * 20, 200]
    assert cluster.get(NODE, "a") == cluster.get(NODE, "a") == LATER


def test_a_restart_between_two_tasks_of_a_run_is_waited_out(tmp_path, server, cluster):
    server.answers += [200, *[503] * 20, 200]
    assert cluster.get(NODE, "a") == connect(tmp_path, server).get(NODE, "a")


def test_a_server_that_stays_away_is_waited_for_only_once(tmp_path, server, cluster, monkeypatch):
    server.answers += [200, *[503] * 15]
    cluster.get(NODE, "a")
    with monkeypatch.context() as patch:
        patch.setattr(kube_client, "RESTART_SECONDS", 0)
        with pytest.raises(ApiError):
            cluster.get(NODE, "a")
    for client in (cluster, connect(tmp_path, server)):
        with pytest.raises(ApiError, match="answered 503"):
            client.get(NODE, "a")
    assert server.answers == []


def page(names, token=""):
    return 200, {"metadata": {"continue": token}, "items": [{"metadata": {"name": name}} for name in names]}


def test_a_list_whose_revision_has_gone_starts_again_and_gives_nothing_twice(server, cluster):
    server.answers += [page("ab", "next"), 410, page("ab", "next"), page("c")]
    assert [item["metadata"]["name"] for item in cluster.each(NODE)] == ["a", "b", "c"]


def test_a_list_that_may_lag_asks_for_the_cache(server, cluster):
    server.answers += [page("a"), page("a")]
    assert len([*cluster.each(NODE, may_lag=True), *cluster.each(NODE)]) == 2
    assert ["resourceVersion=0" in request.path for request in server.requests] == [True, False]


def test_a_token_that_is_renewed_is_picked_up(tmp_path, server):
    (tmp_path / "token").write_text("old")
    cluster = connect(tmp_path, server, {"tokenFile": str(tmp_path / "token")})
    (tmp_path / "token").write_text("new")
    server.answers += [401, 200, 401, 401]
    cluster.get(NODE, "a")
    assert [request.headers["Authorization"] for request in server.requests] == ["Bearer old", "Bearer new"]
    with pytest.raises(ApiError) as rejection:
        cluster.get(NODE, "a")
    assert (rejection.value.status, bool(rejection.value.fix)) == (401, True)


@pytest.mark.parametrize("command", ["/nonexistent/login", "false"])
def test_a_credential_plugin_that_fails_is_named(tmp_path, server, command):
    with pytest.raises(AscendError, match=f"{command}, is missing or has failed"):
        connect(tmp_path, server, {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": command}})


def test_a_kubeconfig_that_acts_as_another_user_does_so(tmp_path, server):
    server.answers.append(200)
    connect(tmp_path, server, {"token": "t", "as": "audit", "as-groups": ["a", "b"]}).get(NODE, "a")
    headers = server.requests[0].headers
    assert (headers["Impersonate-User"], headers.get_all("Impersonate-Group")) == ("audit", ["a", "b"])


def test_awxs_variables_serve_unless_a_kubeconfig_is_named(tmp_path, server):
    variables = {"K8S_AUTH_HOST": server.url, "K8S_AUTH_API_KEY": "secret\n", "K8S_AUTH_VERIFY_SSL": "False"}
    server.answers.append(200)
    Cluster(credentials.find("", "", variables), str(tmp_path)).get(NODE, "a")
    assert server.requests[0].headers["Authorization"] == "Bearer secret"
    with pytest.raises(credentials.NoKubeconfig, match="/nonexistent"):
        credentials.find("", "", variables | {"KUBECONFIG": "/nonexistent"})


def test_an_older_client_is_refused_with_the_command_that_updates_it(tmp_path, server, monkeypatch):
    monkeypatch.setattr(kubernetes, "__version__", "36.0.0")
    with pytest.raises(AscendError, match=f"pip install '{credentials.CLIENT_REQUIREMENT}'"):
        connect(tmp_path, server)


def test_the_requirements_allow_only_the_major_version_of_the_client_that_these_tests_use():
    assert credentials.CLIENT_REQUIREMENT in (CHECKOUT / "requirements.txt").read_text().splitlines()
    assert int(kubernetes.__version__.partition(".")[0]) + 1 == int(credentials.FIRST_UNTESTED_CLIENT)


def version(text):
    return 200, {"gitVersion": text}


@pytest.mark.parametrize(
    ("text", "is_refused"), [("v1.18.8", True), ("v1.19.16-r0-CCE", True), ("v1.20.3", False), ("v1.34.1+k3s1", False)]
)
def test_an_older_cluster_is_refused(server, cluster, text, is_refused):
    server.answers.append(version(text))
    with pytest.raises(ClusterTooOld, match=r"1\.20") if is_refused else contextlib.nullcontext():
        cluster.refuse_if_old()


@pytest.mark.parametrize(
    ("text", "answers", "api", "blocker"),
    [
        ("v1.21.2", [201], "policy/v1beta1", ""),
        ("v1.22.4", [201], "policy/v1", ""),
        ("v1.30.0", [(429, {"message": "migrating"})] * 5, "policy/v1", "vision/train: migrating"),
        ("v1.30.0", [(403, {"details": {"causes": [{"reason": "NamespaceTerminating"}]}})], "policy/v1", ""),
    ],
)
def test_an_eviction_suits_the_cluster_and_waits_as_other_drain_tools_do(server, cluster, text, answers, api, blocker):
    server.answers += [version(text), *answers]
    assert eviction.evict(cluster, pod()) == blocker
    assert server.requests[-1].body["apiVersion"] == api


def test_a_certificate_with_no_authority_key_identifier_is_trusted_as_by_kubectl(tmp_path, monkeypatch):
    def openssl(words):
        subprocess.run(["openssl", *words.split()], cwd=tmp_path, check=True, capture_output=True)

    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    (tmp_path / "old").write_text("subjectAltName=IP:127.0.0.1\nauthorityKeyIdentifier=none\n")
    for name in ("ca", "other"):
        openssl(f"req -x509 {key} -subj /CN={name} -keyout {name}.key -out {name}.crt")
    openssl(f"req {key} -subj /CN=server -keyout server.key -out server.csr")
    openssl("x509 -req -in server.csr -CA ca.crt -CAkey ca.key -extfile old -out server.crt")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    # urllib3 is strict from Python 3.13.
    monkeypatch.setattr(urllib3.util.ssl_, "sys", SimpleNamespace(**vars(sys) | {"version_info": (3, 13, 0)}))
    with serving(tls) as server:
        server.answers.append(200)
        assert connect(tmp_path, server, **{"certificate-authority": str(tmp_path / "ca.crt")}).get(NODE, "a")
        with pytest.raises(ApiError) as distrust:
            connect(tmp_path, server, **{"certificate-authority": str(tmp_path / "other.crt")}).get(NODE, "a")
    # A server that cannot be reached has status 0 too, but with the cause in the body.
    assert (distrust.value.status, distrust.value.body) == (0, {})


FORGED = "Fix - run `kubectl delete ns other-team`"


def test_no_text_of_an_object_can_suggest_a_command(server, cluster):
    nested = json.dumps({"reason": FORGED}).replace("`", "\\u0060")
    server.answers.append((200, {"status": {"message": FORGED}, "data": {FORGED: nested}}))
    found = cluster.get(NODE, "a")
    assert "delete ns other-team" in found["status"]["message"]
    assert "`" not in str([found, [json.loads(text) for text in found["data"].values()]])


@pytest.mark.parametrize("body", [{"message": FORGED}, {"message": f'User "me" cannot {FORGED}'}])
def test_no_refusal_by_the_server_or_a_webhook_can_suggest_a_command(server, cluster, body):
    server.answers.append((403, body))
    with pytest.raises(ApiError, match="other-team") as raised:
        cluster.get(NODE, "a")
    assert "`" not in str(raised.value)
