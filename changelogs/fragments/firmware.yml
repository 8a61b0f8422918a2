---
bugfixes:
  - >-
    A node whose firmware flash was killed just as it ended now asks for its reboot. Before, ``site`` found nothing to do,
    and the chips kept running the old firmware.
