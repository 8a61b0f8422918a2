---
galaxy_info:
  author: npuops.ascend contributors
  description: Load the KAE modules, create VFs, set QoS, and restore all of it at boot
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
