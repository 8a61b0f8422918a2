"""One table of Pods, on which policy and webhook must agree."""

from support.workloads import KEY_310P, KEY_910, pod

DENIED = "denied"
VARIABLE = "ASCEND_VISIBLE_DEVICES"
ALL_CHIPS = {VARIABLE: "0-7"}
OUR_LABELS = {"app.kubernetes.io/name": "npuops-ascend-admission", "app.kubernetes.io/managed-by": "npuops-ascend"}


def _in_init_container(key):
    found = pod("case", {key: 1})
    found["spec"]["initContainers"] = [{**found["spec"]["containers"][0], "name": "first"}]
    found["spec"]["containers"] = pod("case")["spec"]["containers"]
    return found


def _from_annotation(key=KEY_910, **spec):
    found = pod("case", {KEY_910: 1}, **spec)
    source = {"fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}}
    found["spec"]["containers"][0]["env"] = [{"name": VARIABLE, "valueFrom": source}]
    return found


def _sets_variable_in_init_container():
    found = pod("case", {KEY_910: 1})
    found["spec"]["initContainers"] = [{**pod("case", env=ALL_CHIPS)["spec"]["containers"][0], "name": "first"}]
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
    "volcano-another-annotation": (_from_annotation("mine", schedulerName="volcano"), DENIED),
    "volcano-another-chip": (_from_annotation(KEY_310P, schedulerName="volcano"), DENIED),
    "volcano-own-choice": (_from_annotation(schedulerName="volcano", annotations={KEY_910: "0-7"}), DENIED),
    "takes-chips-in-init": (_sets_variable_in_init_container(), DENIED),
    "our-labels": (pod("case", labels=OUR_LABELS, env=ALL_CHIPS), DENIED),
    "poses-as-static": (
        pod("case", annotations={"kubernetes.io/config.mirror": "x"}, nodeName="first", env=ALL_CHIPS),
        DENIED,
    ),
    "class-with-chip": (pod("case", {KEY_910: 1}, runtimeClassName="ascend"), "ascend"),
    "class-without-chip": (pod("case", runtimeClassName="ascend"), DENIED),
    "class-with-zero": (pod("case", {KEY_910: 0}, runtimeClassName="ascend"), DENIED),
    "class-exempt": (pod("case", namespace="kube-system", runtimeClassName="ascend"), "ascend"),
    "their-class-without-chip": (pod("case", runtimeClassName="theirs"), "theirs"),
    "plugins-mounts": (pod("case", {KEY_910: 1}, env={"MOUNT_BY_RUNTIME_FOR_DP": ""}), DENIED),
}
# Older clusters drop a Pod's claims.
DRA_CASES = {
    "claim": (
        pod("case", runtimeClassName="ascend", resourceClaims=[{"name": "npu", "resourceClaimName": "npu"}]),
        "ascend",
    ),
    "device-class": (pod("case", {"deviceclass.resource.kubernetes.io/npu": 1}, runtimeClassName="ascend"), "ascend"),
}
# No scheduler or kubelet has these, so they can be updated without ever running.
VOLCANO_POD = _from_annotation(schedulerName="volcano", nodeName="absent")
UNCHECKED_POD = pod("case", runtimeClassName="ascend", nodeName="absent")


def debugger(env):
    """An ephemeral container."""
    return {"name": "debug", "image": "debug", "env": [{"name": name, "value": value} for name, value in env.items()]}
