---
galaxy_info:
  author: npuops.ascend contributors
  description: Prove that nodes work, and write the report
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
