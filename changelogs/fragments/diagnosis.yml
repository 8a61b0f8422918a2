---
breaking_changes:
  - npu_verify - the new check ``firmware.compatibility`` fails a node where npu-smi says ``Compatibility NOK``, and ``upgrade`` rolls back
    a driver that does not suit the firmware. Before upgrading, run ``verify``, and bring such nodes to a matching pair with ``upgrade``.
bugfixes:
  - docker_runtime - an insecure registry that Docker spells in another way, such as ``127.0.0.1/8``, is no longer taken for a pending change.
  - docker_runtime, npu_verify - a ``daemon.json`` that has a key twice is read as Docker reads it, and no longer fails ``verify``.
  - npu_driver - a failed build quotes the line that tells its cause. The advice fits a limit on processes, a lack of memory or disk, a missing
    program or headers, and a compiler that is too old. Only an error in the driver's source is blamed on the kernel's version.
  - npu_verify - the new check ``driver.paths`` names a file of the driver that a container's mount has turned into a folder.
  - explain - an image that the node cannot get is named as the cause. A container's own state comes before the latest event, which may be harmless.
  - explain - a Pod that crashes is also told that it runs outside ascend-docker-runtime.
  - explain - a Pod that a device plugin for Volcano rejects is told which scheduler it needs, and is no longer told to try again.
  - explain - a cordoned or tainted node that has a withheld chip is named, with that chip.
  - explain - a Pod that is stuck in Terminating is named, and no longer taken for work that will end.
  - explain - a Volcano job is judged as a whole, and a chip that Volcano avoids because its network is unhealthy is named.
  - explain - a Volcano job that its queue holds back is found, also before it has Pods. For this, let the bastion list ``podgroups`` and
    ``queues``, as the role in docs/cluster.md does.
