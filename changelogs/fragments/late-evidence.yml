---
bugfixes:
  - repair - a fault that appears during a run has its evidence saved before the reset or reboot, like one that was there at the start.
