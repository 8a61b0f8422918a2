"""What befalls the node `npu` of a lab in the middle of a run."""


def kill_in(phase, lab, started):
    try:
        lab.cluster.kubectl(
            "wait", "node/npu", "--timeout=120s", f"--for=jsonpath={{.metadata.labels.npuops\\.ascend/upgrade}}={phase}"
        )
    finally:
        started.kill()
