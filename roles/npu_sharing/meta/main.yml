---
galaxy_info:
  author: npuops.ascend contributors
  description: Split the chips into vNPUs, or let containers share them
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
