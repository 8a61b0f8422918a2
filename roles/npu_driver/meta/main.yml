---
galaxy_info:
  author: npuops.ascend contributors
  description: Detect, install or stage the Ascend driver
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
