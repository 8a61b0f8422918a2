"""One table of Pods, on which policy and webhook must agree."""

from support.workloads import KEY_910, pod

DENIED = "denied"


def _in_init_container(key):
    found = pod("case", {key: 1})
    found["spec"]["initContainers"] = [{**found["spec"]["containers"][0], "name": "first"}]
    found["spec"]["containers"] = pod("case")["spec"]["containers"]
    return found


def _from_annotation(**spec):
    found = pod("case", {KEY_910: 1}, **spec)
    source = {"fieldRef": {"fieldPath": f"metadata.annotations['{KEY_910}']"}}
    found["spec"]["containers"][0]["env"] = [{"name": "ASCEND_VISIBLE_DEVICES", "valueFrom": source}]
    return found


CASES = {
    "910": (pod("case", {KEY_910: 8}), "ascend"),
    "vnpu": (pod("case", {"huawei.com/Ascend310P-4c.3cpu": 1}), "ascend"),
    "cce": (pod("case", {"huawei.com/ascend-1980": 1}), "ascend"),
    "950": (pod("case", {"huawei.com/npu": 1}), "ascend"),
    "init": (_in_init_container(KEY_910), "ascend"),
    "none": (pod("case"), None),
    "zero": (pod("case", {KEY_910: 0}), None),
    "other-vendor": (pod("case", {"nothuawei.com/Ascend910": 1, "huawei.com/npux": 1}), None),
    "own-class": (pod("case", {KEY_910: 1}, runtimeClassName="theirs"), "theirs"),
    "hami-scheduler": (pod("case", {KEY_910: 1}, schedulerName="hami-scheduler"), None),
    "hami-memory": (pod("case", {"huawei.com/Ascend910B3": 1, "huawei.com/Ascend910B3-memory": 4096}), None),
    "takes-chips": (pod("case", env={"ASCEND_VISIBLE_DEVICES": "0-7"}), DENIED),
    "takes-more": (pod("case", {KEY_910: 1}, env={"ASCEND_VISIBLE_DEVICES": "0,1"}), DENIED),
    "void": (pod("case", env={"ASCEND_VISIBLE_DEVICES": "void"}), None),
    "exempt": (pod("case", namespace="kube-system", env={"ASCEND_VISIBLE_DEVICES": "0"}), None),
    "volcano": (_from_annotation(schedulerName="volcano"), "ascend"),
    "not-volcano": (_from_annotation(), DENIED),
}
