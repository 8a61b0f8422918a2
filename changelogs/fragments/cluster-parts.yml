---
security_fixes:
  - npu_driver - with ``npu_driver_ca_file``, every revocation list in a package's ``.crl`` file is now read. Only the first was.
