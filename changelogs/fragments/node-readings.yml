---
minor_changes:
  - npu_facts - each chip has its card's ``serial``, and a ``physical_id`` also where npu-smi prints none, as on a 910B.
bugfixes:
  - After a reset or a boot, a 910 on a PCIe card that had another chip's gateway counted as recovered. Only the chips of a 910 server share a gateway.
