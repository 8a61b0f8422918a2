---
galaxy_info:
  author: npuops.ascend contributors
  description: Install CANN and the vendor's toolbox on the host
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
