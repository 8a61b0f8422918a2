---
bugfixes:
  - upgrade, maintain - when ``ascend_upgrade_wait`` has run out, the result says so, and no longer advises setting it.
  - upgrade - after a rollback, the summary advises fixing the cause, and no longer running the same command again.
  - upgrade, maintain, remove - messages call a host with no cluster ``claimed``, not ``cordoned``. The stored phase is unchanged.
  - upgrade, maintain - the limit names the playbook that has claimed a node, where it said "in mid-upgrade" for all.
minor_changes:
  - maintain - the plan of a resumed run says when the task file has changed, so that its tasks run again.
