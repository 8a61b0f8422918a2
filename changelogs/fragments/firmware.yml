---
bugfixes:
  - >-
    A node whose firmware flash was killed just as it ended now asks for its reboot. Before, ``site`` found nothing to do,
    and the chips kept running the old firmware.
  - >-
    ``site`` no longer flashes a live node when ``npu_driver_firmware_version`` changes. It did so if the node's first
    install had needed a reboot and its cards already had the firmware that was wanted then.
