---
bugfixes:
  - >-
    Several users and cron can share one report folder, also at the same time and with sudo. Runs no longer fail with
    "Operation not permitted", and no longer undo each other's ``addresses.json`` or ``maintain-progress.json``.
  - >-
    If the report folder cannot be written, the summary is still printed, and names the path under ``NOT SAVED``.
    A write that fails on a node names its file too.
  - A ``fleet.json`` with a value of the wrong type is reported as damaged, and no longer raises a Python error.
