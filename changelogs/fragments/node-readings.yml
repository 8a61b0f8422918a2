---
bugfixes:
  - After a reset or a boot, a 910 on a PCIe card that had another chip's gateway counted as recovered. Only the chips of a 910 server share a gateway.
