---
galaxy_info:
  author: npuops.ascend contributors
  description: Label verified nodes, and apply the RuntimeClass, device plugin, admission and quotas
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
