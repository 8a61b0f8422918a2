---
minor_changes:
  - >-
    ``ascend_before_tasks`` and ``ascend_after_tasks`` name files of tasks that ``upgrade``, ``maintain`` and ``repair`` run
    for each node inside its claim, for example to stop an inference server and to start it again.
  - >-
    With ``ascend_maintain_upgrade``, ``maintain`` also moves each node to the inventory's versions. A kernel, a driver and
    a firmware then take one drain and one reboot.
  - >-
    ``upgrade`` flashes the cards' MCU firmware to ``npu_driver_mcu_version``, and the check ``mcu.version`` compares it.
  - >-
    The plan of an upgrade blocks a node that would get a driver and a firmware of which neither lists the other.
  - >-
    Builds, flashes and reboots of many nodes overlap, however few forks Ansible has. A batch is now as large as
    ``ascend_upgrade_max_unavailable`` or ``npu_driver_reboot_batch`` says, also where that is more than the forks.
    Lower them if you have relied on the forks as a limit.
