"""The edit of daemon.json, and other people's changes that a reload would load."""

import json

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import config, pending
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker.config import DockerEditRecord
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker.flags import from_flags
from ansible_collections.npuops.ascend.plugins.module_utils._engine.wanted import WantedHandler
from hypothesis import given
from hypothesis import strategies as st

OURS = {"path": "/opt/runtime", "runtimeArgs": []}
INFO = {
    "Runtimes": {"runc": {"path": "runc"}, "io.containerd.runc.v2": {"path": "runc"}, "nvidia": {"path": "/n"}},
    "DefaultRuntime": "runc",
    "Labels": ["a=b"],
    "RegistryConfig": {
        "Mirrors": ["https://mirror.example/"],
        "InsecureRegistryCIDRs": ["127.0.0.0/8", "10.0.0.0/8"],
        "IndexConfigs": {"docker.io": {"Secure": True}, "own.example:5000": {"Secure": False}},
    },
}
LOADED = {
    "runtimes": {"nvidia": {"path": "/n"}},
    "labels": ["a=b"],
    "registry-mirrors": ["https://mirror.example"],
    "insecure-registries": ["http://own.example:5000", "10.0.0.0/8"],
}


@pytest.mark.parametrize("content", [None, b"", b" \r\n", b"{}", b"\xef\xbb\xbf{}\r\n"])
def test_a_file_with_nothing_in_it_has_no_settings(content):
    assert config.parse("daemon.json", content) == {}


@pytest.mark.parametrize(
    ("content", "sign"),
    [
        (b'{"a": "hunter2",}', "line 1 column 17"),
        (b"// hunter2\n{}", "line 1 column 1"),
        (b'["hunter2"]', "no JSON object"),
        (b'{"runtimes": ["hunter2"]}', "must be an object"),
        (b'{"a": 1e400, "b": "hunter2"}', "too large"),
        (b'{"a": NaN, "b": "hunter2"}', "NaN"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b" " * (2 << 20), "larger than 1 MiB"),
    ],
    ids=["trailing comma", "comment", "list", "runtimes as a list", "huge number", "NaN", "UTF-16", "huge file"],
)
def test_a_broken_file_is_named_and_not_quoted(content, sign):
    with pytest.raises(AscendError, match=sign) as caught:
        config.parse("daemon.json", content)
    assert "hunter2" not in str(caught.value)


def test_the_files_indent_and_line_ends_are_kept():
    original = '{\r\n\t"labels": [\r\n\t\t"caf\u00e9"\r\n\t]\r\n}\r\n'.encode()
    assert config.render(json.loads(original), original) == original


@given(
    st.fixed_dictionaries(
        {},
        optional={
            "debug": st.booleans(),
            "runtimes": st.dictionaries(
                st.sampled_from(["nvidia", "ascend"]), st.just({"path": "/theirs"}), min_size=1
            ),
            "default-runtime": st.sampled_from(["runc", "nvidia"]),
        },
    ),
    st.booleans(),
)
def test_taking_our_keys_out_undoes_the_edit(settings, default):
    edited, record_changes = config.with_ours(
        settings, WantedHandler("ascend", OURS["path"], default), DockerEditRecord("", None), {}
    )
    assert (edited["runtimes"]["ascend"], edited.get("default-runtime") == "ascend") == (OURS, default)
    assert config.without_ours(edited, "ascend", DockerEditRecord("", None, **record_changes)) == settings


def test_our_runtime_stays_while_someone_elses_default_needs_it():
    with pytest.raises(AscendError, match="would not start without it"):
        config.without_ours(
            {"runtimes": {"ascend": OURS}, "default-runtime": "ascend"},
            "ascend",
            DockerEditRecord("", None, has_runtime=True),
        )


def test_a_runtime_that_a_flag_gives_needs_no_edit():
    flags = from_flags("dockerd --add-runtime=ascend=/opt/runtime --default-runtime 'ascend'")
    assert config.with_ours({}, WantedHandler("ascend", OURS["path"], True), DockerEditRecord("", None), flags) == (
        {},
        {},
    )


@pytest.mark.parametrize(
    ("change", "is_newer", "expected"),
    [
        ({}, True, []),
        ({"log-driver": "local", "live-restore": False}, True, []),
        ({"runtimes": LOADED["runtimes"] | {"ascend": OURS}, "default-runtime": "ascend"}, False, []),
        ({"insecure-registries": ["own.example:5000", "10.1.2.3/8", "127.0.0.1/8", "0::1/128"]}, False, []),
        ({"insecure-registries": ["own.example:5000", "10.1.2.3/16"]}, False, ["insecure-registries"]),
        ({"live-restore": True}, False, ["live-restore"]),
        ({"registry-mirrors": []}, False, ["registry-mirrors"]),
        ({"insecure-registries": ["10.0.0.0/8"]}, False, ["insecure-registries"]),
        ({"runtimes": {}}, False, ["runtimes.nvidia"]),
        ({"default-runtime": "nvidia"}, False, ["default-runtime"]),
        ({"shutdown-timeout": 5}, False, []),
        ({"shutdown-timeout": 5}, True, ["perhaps shutdown-timeout"]),
    ],
)
def test_only_what_a_reload_would_change_is_pending(change, is_newer, expected):
    assert pending.unloaded_keys(LOADED | change, {}, INFO, "ascend", is_newer) == expected


def test_docker_hub_has_two_names():
    info = {"DefaultRuntime": "runc", "RegistryConfig": {"IndexConfigs": {"docker.io": {"Secure": False}}}}
    assert pending.unloaded_keys({"insecure-registries": ["index.docker.io"]}, {}, info, "ascend", False) == []
