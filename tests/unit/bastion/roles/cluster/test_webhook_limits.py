import ast
import http.client
import inspect
import socket
import ssl
import threading

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster.admission import (
    admission_webhook,
    certificates,
)


@pytest.fixture
def webhook(tmp_path):
    certificate, key = certificates.issue("localhost")
    (tmp_path / "pair").write_bytes(certificate + key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "pair")
    with admission_webhook.Server(("127.0.0.1", 0), tls, {"class": "ascend", "guard": True, "exempt": []}) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        trust = ssl.create_default_context(cadata=certificate.decode())
        connection = http.client.HTTPSConnection("localhost", server.socket.getsockname()[1], context=trust, timeout=30)
        yield connection
        connection.close()
        server.shutdown()


def test_it_is_one_file_for_python_3_7():
    tree = ast.parse(inspect.getsource(admission_webhook), feature_version=(3, 7))
    assert [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level] == []


@pytest.mark.parametrize(
    ("length", "body", "status"), [(1 << 30, b"", 413), (-1, b"", 413), (2, b"[]", 400), (1, b"{", 400)]
)
def test_an_oversized_or_malformed_request_is_refused(webhook, length, body, status):
    webhook.request("POST", "/pods", body, {"Content-Length": str(length)})
    assert webhook.getresponse().status == status


def test_a_silent_client_is_cut_off_and_holds_nobody_up(webhook, monkeypatch):
    monkeypatch.setattr(admission_webhook, "CONNECTION_SECONDS", 1)
    with socket.create_connection(("127.0.0.1", webhook.port), timeout=30) as silent:
        webhook.request("GET", "/healthz")
        assert webhook.getresponse().status == 200
        assert silent.recv(1) == b""
