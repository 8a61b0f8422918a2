bugfixes:
  - npu_reset, repair - a good reset of chips that have addresses is no longer reported as failed. The chips' settings are read back after their recovery.
