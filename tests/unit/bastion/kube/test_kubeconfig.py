"""The bastion reads a list of kubeconfigs as kubectl does."""

import base64
import json
import os

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base import commands
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import credentials
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.invocation import Invocation
from kubernetes.config import kube_config


def config(name, current=None, **cluster):
    return {
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid", **cluster}}],
        "users": [{"name": "me", "user": {"token": f"token-of-{name}"}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": "me"}}],
        "current-context": name if current is None else current,
    }


FILES = {
    "staging": json.dumps(config("staging")),
    "prod": json.dumps(config("prod")),
    "unchosen": json.dumps(config("unchosen", current="")),
    "choice": "current-context: prod\nusers: null\n",
    "empty": "",
    "comment": "# Nothing yet.\n",
    "list": "- token: hunter2\n",
    "broken": "users: [{token: hunter2\n",
}


@pytest.fixture
def load(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def loaded(names, context=""):
        listed = ":".join(str(tmp_path / name) for name in names.split(":"))
        return credentials.load(credentials.find("", context, {"KUBECONFIG": listed}), str(tmp_path))[0]

    return loaded


@pytest.mark.parametrize(
    ("names", "cluster"),
    [
        ("staging:prod", "staging"),
        ("prod:staging", "prod"),
        ("unchosen:staging:prod", "staging"),
        ("staging:unchosen", "staging"),
        ("choice:staging:prod", "prod"),
        ("empty:comment:missing:staging:empty", "staging"),
    ],
)
def test_the_first_file_that_chooses_a_context_decides(load, names, cluster):
    assert load(names).host == f"https://{cluster}.invalid"


def test_a_named_context_wins_and_the_first_entry_of_a_name_counts(load):
    loaded = load("staging:prod", "prod")
    assert (loaded.host, loaded.api_key["BearerToken"]) == ("https://prod.invalid", "Bearer token-of-staging")


def test_a_run_does_not_follow_a_switch_of_context_to_another_cluster(load, tmp_path):
    assert load("choice:staging:prod").host == "https://prod.invalid"
    (tmp_path / "choice").write_text("current-context: staging")
    with pytest.raises(AscendError, match="ascend_context=prod"):
        load("choice:staging:prod")
    assert load("choice:staging:prod", "prod").host == "https://prod.invalid"


def test_a_relative_path_starts_at_the_file_that_has_it(load, tmp_path):
    (tmp_path / "below").mkdir()
    (tmp_path / "below/ca.crt").touch()
    (tmp_path / "below/prod").write_text(json.dumps(config("prod", **{"certificate-authority": "ca.crt"})))
    assert load("choice:below/prod").ssl_ca_cert == str(tmp_path / "below/ca.crt")


@pytest.mark.parametrize("names", ["empty", "unchosen", "list:prod", "broken:prod"])
def test_no_cluster_is_guessed_and_the_error_quotes_no_token(load, names):
    with pytest.raises(AscendError, match="Cannot use the kubeconfig") as refused:
        load(names)
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("kubeconfig", "context", "environment", "typed"),
    [
        ("", "", {"KUBECONFIG": "/a:/b", "K8S_AUTH_KUBECONFIG": "/c"}, "kubectl"),
        ("/a", "prod", {"K8S_AUTH_CONTEXT": "staging"}, "kubectl --kubeconfig /a --context prod"),
        ("", "", {"K8S_AUTH_KUBECONFIG": "/c", "K8S_AUTH_CONTEXT": "prod"}, "kubectl --kubeconfig /c --context prod"),
        ("/a:/b", "", {}, "env KUBECONFIG=/a:/b kubectl"),
    ],
)
def test_a_suggested_kubectl_command_reaches_the_same_cluster(kubeconfig, context, environment, typed):
    invocation = Invocation(kubectl=credentials.kubectl_command(kubeconfig, context, environment))
    assert invocation.complete(invocation.complete(commands.kubectl("cordon", "a"))) == f"`{typed} cordon a`"


def test_a_background_process_keeps_its_certificates_when_its_task_ends(load, tmp_path):
    """From Python 3.13 a task's process runs the client's exit handler, which deletes the files that it has made."""
    authority = base64.b64encode(f"the authority of {tmp_path}".encode()).decode()
    (tmp_path / "embedded").write_text(json.dumps(config("embedded", **{"certificate-authority-data": authority})))
    load("embedded")
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, load("embedded").ssl_ca_cert.encode())
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    os.close(writer)
    kube_config._cleanup_temp_files()
    assert os.path.isfile(os.read(reader, 1000))
