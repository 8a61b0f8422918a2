---
security_fixes:
  - npu_driver - with ``npu_driver_ca_file``, every revocation list in a package's ``.crl`` file is now read. Only the first was.
breaking_changes:
  - npu_cluster - the bastion's role of release 0.1.0 is no longer enough. It has no right to the webhook's NetworkPolicy, and that refusal
    was ignored. If you still use that role, apply the roles in docs/cluster.md.
minor_changes:
  - The file ``requirements.txt`` now keeps the Python library ``kubernetes`` below 38, which has not been tested.
  - npu_verify - the role sets ``npu_verify_result`` for each host, with its status, checks, chips and versions.
  - npu_cluster - one task applies the parts that differ, with one item for each. A run that changes nothing has six fewer tasks.
