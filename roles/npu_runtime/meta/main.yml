---
galaxy_info:
  author: npuops.ascend contributors
  description: Deploy ascend-docker-runtime and register it with containerd or Docker
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
