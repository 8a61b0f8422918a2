"""Renew the login of a kubeconfig's `auth-provider: oidc`, and save it as kubectl does.

A refresh token may work only once. The client library would spend it without saving the next one. It also sets no
timeout, and does not check the issuer's certificate before it asks where to send the token.
"""

from __future__ import annotations

import base64
import contextlib
import http.client
import json
import os
import ssl
import time
import urllib.parse
import urllib.request

from ...module_utils._base.errors import AscendError, Impact
from ...module_utils._system import files
from .._core.store import locked_folder
from .._data import Json, dig, library
from . import kubeconfig

# As kubectl does, renew a token a little before it expires.
MARGIN_SECONDS = 10
TIMEOUT_SECONDS = 30
LOG_IN = "Log in again, and see that kubectl works with this kubeconfig."


def is_used_by(user: Json) -> bool:
    return bool(dig(user, "auth-provider", "name") == "oidc")


def _settings(document: Json, name: str) -> Json:
    entry = next(entry for entry in document["users"] if entry["name"] == name)
    settings: Json = entry["user"]["auth-provider"]["config"]
    return settings


def _is_valid(token: str) -> bool:
    with contextlib.suppress(IndexError, KeyError, TypeError, ValueError):
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return bool(claims["exp"] > time.time() + MARGIN_SECONDS)
    return False


def _ask(request: urllib.request.Request, settings: Json) -> Json:
    authority = base64.b64decode(settings.get("idp-certificate-authority-data") or "").decode()
    tls = ssl.create_default_context(cafile=settings.get("idp-certificate-authority") or None, cadata=authority or None)
    # From Python 3.13 the default is stricter than kubectl.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # Ansible's open_url takes neither a TLS context nor an authority as text.
    opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=tls))
    with opener.open(request, timeout=TIMEOUT_SECONDS) as answer:
        data: Json = json.load(answer)
    return data


def _new_tokens(settings: Json) -> Json:
    """Spend the refresh token. Return the settings that replace the old ones."""
    discovery = f"{settings['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration"
    endpoint = _ask(urllib.request.Request(discovery), settings)["token_endpoint"]
    form, headers = {"grant_type": "refresh_token", "refresh_token": settings["refresh-token"]}, {}
    if settings.get("client-secret"):
        pair = ":".join(urllib.parse.quote_plus(settings[key]) for key in ("client-id", "client-secret"))
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    else:
        form["client_id"] = settings["client-id"]
    answer = _ask(urllib.request.Request(endpoint, urllib.parse.urlencode(form).encode(), headers), settings)
    return {"id-token": answer["id_token"], "refresh-token": answer.get("refresh_token") or settings["refresh-token"]}


def _unwritable(path: str) -> AscendError:
    return AscendError(
        f"The kubeconfig {path} has an OIDC login, and cannot be written. A renewed login would be lost.",
        "Make the file and its folder writable, or use a service account's token or a credential plugin.",
        Impact.UNKNOWN,
    )


def _renew(path: str, name: str, settings: Json) -> str:
    """Get new tokens, save them in the kubeconfig, and return the ID token."""
    try:
        # A trial, since a full disk or a file that is mounted by itself shows only in a real write.
        files.write(path, files.read_bytes(path) or b"")
    except OSError:
        raise _unwritable(path) from None
    try:
        tokens = _new_tokens(settings)
    except (OSError, http.client.HTTPException, KeyError, ValueError) as error:
        # Only the kind of the error or its status: the issuer's own words may quote a token.
        why = getattr(error, "code", None) or type(getattr(error, "reason", error)).__name__
        raise AscendError(
            f"The OIDC login in {path} has expired, and was not renewed ({why}).", LOG_IN, Impact.UNKNOWN
        ) from None
    # kubectl does not take our lock, and may have written meanwhile.
    document = kubeconfig.read(path)
    _settings(document, name).update(tokens)
    files.write(path, library("yaml").safe_dump(document).encode())
    return str(tokens["id-token"])


def id_token(path: str, name: str) -> str:
    """Return a valid token of the user `name` in that kubeconfig. Of all workers and runs, only one renews it."""
    folder = os.path.dirname(os.path.realpath(path))
    with locked_folder(folder):
        settings = _settings(kubeconfig.read(path), name)
        # Refuse at once, and not when the token expires in the middle of a rollout.
        if settings.get("refresh-token") and not (os.access(path, os.W_OK) and os.access(folder, os.W_OK)):
            raise _unwritable(path)
        if _is_valid(settings.get("id-token") or ""):
            return str(settings["id-token"])
        if not settings.get("refresh-token"):
            raise AscendError(
                f"The OIDC login in {path} has expired, and has no refresh token.", LOG_IN, Impact.UNKNOWN
            )
        return _renew(path, name, settings)
