---
breaking_changes:
  - >-
    Under AWX, ``evidence`` fails and ``repair`` resets nothing unless ``ascend_report_dir`` is on a volume, because AWX discarded the
    archive with the job. Mount a persistent volume in the job's container, and set ``ascend_report_dir`` to a folder on it.
bugfixes:
  - >-
    Several users and cron can share one report folder, also at the same time and with sudo. Runs no longer fail with
    "Operation not permitted", and no longer undo each other's ``addresses.json`` or ``maintain-progress.json``.
  - >-
    If the report folder cannot be written, the summary is still printed, and names the path under ``NOT SAVED``.
    A write that fails on a node names its file too.
  - A ``fleet.json`` with a value of the wrong type is reported as damaged, and no longer raises a Python error.
  - >-
    A chip that npu-smi shows as ``UNKNOWN`` now raises ``AscendChipUnhealthy``, and the alert goes on while the node cannot be asked.
    A chip at ``Warning`` raises the new ``AscendChipWarning`` instead of a critical alert. Copy ``examples/prometheus-rules.yml`` again.
  - >-
    A run no longer ends the alerts of checks that it has not made. The cluster's checks outlast a run on KAE hosts alone, a host's KAE
    checks outlast the ``npu_verify`` role, and ``ascend_node_reboot_ready`` outlasts a ``site`` that is refused.
  - A run with ``--limit`` no longer replaces ``report.html`` with its own nodes. The page always shows the fleet.
  - >-
    ``fabric --limit`` no longer clears the suspects of other nodes. ``fleet.json`` keeps the fleet's verdict, and ``fabric`` updates
    the metrics and the page itself. The new metric ``ascend_fabric_unproved`` names the nodes that could not be tested.
  - A full or read-only report folder no longer blocks ``repair``. The evidence goes to a temporary folder, which the summary names.
  - Each playbook keeps its summary in ``summary-PLAYBOOK.txt``, so the next playbook no longer replaces the audit's. ``summary.txt`` is still the latest.
  - >-
    The manual's cron file for the nightly audit now works with cron's environment, also runs ``fabric``, and shares its report folder
    with runs by hand. If you copied the old line, replace it, and set ``ascend_report_dir`` in ``group_vars/all.yml``.
