"""Admission webhook of npuops.ascend: admission_webhook.py TLS_FOLDER PORT SETTINGS_JSON

It gives Pods that request an NPU the RuntimeClass and, if asked, refuses those that help themselves to chips.
The collection's CEL rules say the same for clusters with admission policies. Standard library only.
"""

from __future__ import annotations

import base64
import json
import re
import signal
import socket
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Dict

Json = Dict[str, Any]
ASCEND_KEY = r"huawei[.]com/([Aa]scend.*|npu|npu-core)"
HAMI_KEY = r"huawei[.]com/Ascend.*-memory"
GUARD_MESSAGE = (
    "ASCEND_VISIBLE_DEVICES would take chips past the scheduler and quota; request a huawei.com resource instead"
)
# The API server itself takes objects of up to 3 MiB.
MAX_BODY = 4 << 20
MAX_CONNECTIONS = 64
CONNECTION_SECONDS = 5
DRAIN_SECONDS = 3


def asks_for(container: Json, pattern: str) -> bool:
    resources = container.get("resources") or {}
    amounts = [*(resources.get("limits") or {}).items(), *(resources.get("requests") or {}).items()]
    return any(re.fullmatch(pattern, key) and str(amount) != "0" for key, amount in amounts)


def containers(spec: Json) -> list[Json]:
    return [*(spec.get("containers") or []), *(spec.get("initContainers") or [])]


def needs_class(pod: Json) -> bool:
    spec = pod["spec"]
    is_hami = spec.get("schedulerName", "").startswith("hami") or any(asks_for(c, HAMI_KEY) for c in containers(spec))
    is_mirror = "kubernetes.io/config.mirror" in ((pod.get("metadata") or {}).get("annotations") or {})
    wants_npu = any(asks_for(container, ASCEND_KEY) for container in containers(spec))
    return wants_npu and spec.get("runtimeClassName") is None and not is_hami and not is_mirror


def takes_chips(spec: Json) -> bool:
    def names_chips(container: Json, variable: Json) -> bool:
        if variable.get("valueFrom") is None:
            return variable.get("value", "") not in ("", "void")
        # Volcano jobs pass the scheduler's own choice on through the downward API.
        from_volcano = "fieldRef" in variable["valueFrom"] and spec.get("schedulerName") == "volcano"
        return not (from_volcano and asks_for(container, ASCEND_KEY))

    return any(
        variable["name"] == "ASCEND_VISIBLE_DEVICES" and names_chips(container, variable)
        for container in containers(spec)
        for variable in container.get("env") or []
    )


def review(request: Json, settings: Json) -> Json:
    response: Json = {"uid": request["uid"], "allowed": True}
    if settings["guard"] and request["namespace"] not in settings["exempt"] and takes_chips(request["object"]["spec"]):
        response.update(allowed=False, status={"code": 403, "message": GUARD_MESSAGE})
    elif settings["class"] and needs_class(request["object"]):
        patch = [{"op": "add", "path": "/spec/runtimeClassName", "value": settings["class"]}]
        response.update(patchType="JSONPatch", patch=base64.b64encode(json.dumps(patch).encode()).decode())
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}


class Handler(BaseHTTPRequestHandler):
    server: Server

    def answer(self, status: int, body: Json) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self) -> None:
        self.answer(200 if self.path == "/healthz" else 404, {})

    def do_POST(self) -> None:
        try:
            length = int(self.headers.get("Content-Length", ""))
            if not 0 <= length <= MAX_BODY:
                self.answer(413, {})
                return
            self.answer(200, review(json.loads(self.rfile.read(length))["request"], self.server.settings))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            self.answer(400, {})

    def log_message(self, *_arguments: Any) -> None:
        """A line for each Pod of the cluster would drown the log."""


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, address: tuple[str, int], tls: ssl.SSLContext, settings: Json) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.tls = tls
        self.settings = settings
        self.places = threading.BoundedSemaphore(MAX_CONNECTIONS)
        super().__init__(address, Handler)

    def server_bind(self) -> None:
        """Without the look-up of its own name, which hangs where there is no DNS."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)

    def process_request(self, request: Any, client_address: Any) -> None:
        self.places.acquire()
        super().process_request(request, client_address)

    def finish_request(self, request: Any, client_address: Any) -> None:
        # One limit for the whole exchange, handshake included: a timeout for each read lets a slow client stay for ever.
        plain = request.dup()
        limit = threading.Timer(CONNECTION_SECONDS, hang_up, [plain])
        limit.start()
        try:
            with self.tls.wrap_socket(request, server_side=True) as secured:
                Handler(secured, client_address, self)
        except OSError:
            pass
        finally:
            limit.cancel()
            plain.close()
            self.places.release()


def hang_up(connection: socket.socket) -> None:
    try:
        connection.shutdown(socket.SHUT_RDWR)
    except OSError:
        return


def main(folder: str, port: str, settings: str) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.minimum_version = ssl.TLSVersion.TLSv1_2
    tls.load_cert_chain(f"{folder}/tls.crt", f"{folder}/tls.key")
    try:
        server = Server(("::", int(port)), tls, json.loads(settings))
    except OSError:
        server = Server(("0.0.0.0", int(port)), tls, json.loads(settings))
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stopping.wait()
    # The API server goes on calling for a moment after a Pod is told to end.
    time.sleep(DRAIN_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
