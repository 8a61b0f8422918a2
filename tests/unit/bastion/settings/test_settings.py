import pytest
import yaml
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster import quota
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.kae.settings import KaeSettings
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings import variables
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.settings import Settings
from lab.host import CHECKOUT


@pytest.mark.parametrize("role", sorted(CHECKOUT.glob("roles/*")), ids=lambda path: path.name)
def test_defaults_agree_with_the_argument_spec(role):
    options = {name: spec for name, spec in variables.OPTIONS[role.name].items() if name.startswith(role.name)}
    documented = {
        name: spec.get("default", "")
        for name, spec in options.items()
        if "default" in spec or spec["type"] in ("str", "path")
    }
    assert yaml.safe_load((role / "defaults/main.yml").read_text()) == documented


def test_a_shared_variable_means_the_same_in_every_role():
    for options in variables.OPTIONS.values():
        assert variables.validator_spec(options).items() <= variables.SPEC.items()


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("ascend_allow_reboot", "false", False),
        ("ascend_allow_reboot", "Yes", True),
        ("npu_driver_uid", "500", 500),
        ("npu_driver_version", "24.1.RC2\r", "24.1.RC2"),
        ("ascend_packages_dir", "/srv/my packages ", "/srv/my packages"),
        ("npu_runtime_extra_mounts", "/etc/a,/etc/b", ["/etc/a", "/etc/b"]),
        ("npu_driver_mode", None, "auto"),
    ],
)
def test_variables_are_read_as_people_type_them(name, typed, meant):
    assert variables.checked(name, typed) == meant


@pytest.mark.parametrize(
    ("name", "typed", "cause"),
    [
        ("npu_driver_version", 25.10, "a number and not text"),
        ("npu_driver_version", "latest", "no version"),
        ("npu_driver_mode", "os-managed", "os_managed"),
        ("npu_cluster_admission", False, "one of auto, policy, webhook, none"),
        ("ascend_allow_reboot", "maybe", "not valid"),
        ("ascend_runtime_class", "Ascend", "lower-case"),
        ("npu_driver_user", "a; reboot", "an account's name"),
        ("npu_runtime_extra_mounts", ["/a\n/b"], "an absolute path"),
        ("npu_verify_chips", 0, "too small"),
    ],
)
def test_a_bad_variable_is_refused_by_name(name, typed, cause):
    with pytest.raises(AscendError, match=f"{name} is .*{cause}"):
        variables.checked(name, typed)


@pytest.mark.parametrize(
    ("requests", "cause"),
    [
        ({"hauwei.com/Ascend910": 1}, "such as huawei.com/Ascend910"),
        ({"Ascend910": 1}, "such as huawei.com/Ascend910"),
        ({"huawei.com/Ascend910": -1}, "not negative"),
        ({"huawei.com/Ascend910": 1.5}, "whole number"),
    ],
)
def test_a_bad_quota_is_refused(requests, cause):
    with pytest.raises(AscendError, match=cause):
        quota.parse("vision", requests)


@pytest.mark.parametrize("kind", variables.Variables.__subclasses__(), ids=lambda kind: kind.__name__)
def test_each_variables_annotation_is_the_type_of_its_spec(kind):
    def annotation(spec):
        if spec["type"] == "list":
            return f"list[{spec['elements']}]".replace("dict", "Json") + ("" if "default" in spec else " | None")
        if spec["type"] in ("int", "bool") and "default" not in spec:
            return f"{spec['type']} | None"
        return spec["type"].replace("path", "str").replace("dict", "Json")

    assert kind.__annotations__ == {name: annotation(variables.SPEC[name]) for name in kind.__annotations__}


def test_a_slip_in_one_variable_stops_only_what_reads_it():
    given = {"npu_driver_version": 25.10, "kae_device_plugin_qos": "yes"}
    assert KaeSettings(given.get).kae_device_plugin_qos is True
    assert Settings(given.get).ascend_runtime_class == "ascend"
    (problem,) = Settings(given.get).problems(["npu_driver", "npu_runtime"])
    assert problem.detail.startswith("npu_driver_version is 25.1")


def test_a_tolerations_value_that_yaml_made_a_boolean_is_refused():
    with pytest.raises(AscendError, match="quotes"):
        variables.checked("ascend_tolerations", [{"key": "npu", "value": True}])


def test_a_variable_that_is_not_set_is_not_validated_for_each_host(monkeypatch):
    monkeypatch.delattr(variables, "ArgumentSpecValidator")
    settings = Settings(lambda _name: None)
    assert settings.problems(variables.OPTIONS) == []
    assert (settings.npu_driver_mode, settings.npu_driver_version) == ("auto", "")


def test_one_hosts_default_list_is_not_anothers():
    Settings(lambda _name: None).npu_runtime_extra_mounts.append("/etc/a")
    assert Settings(lambda _name: None).npu_runtime_extra_mounts == []


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("ascend_kubeconfig", "users:\n- token: hunter2"),
        ("ascend_kubeconfig", {"users": [{"token": "hunter2"}]}),
        ("npu_driver_url", ["https://me:hunter2@files/driver.run"]),
    ],
)
def test_a_bad_value_that_may_be_secret_is_refused_without_being_shown(name, typed):
    with pytest.raises(AscendError, match=name) as refused:
        variables.checked(name, typed)
    assert "hunter2" not in str(refused.value)
