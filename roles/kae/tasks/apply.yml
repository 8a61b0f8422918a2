---
- name: Load the modules, create VFs and set QoS
  npuops.ascend.role_step:
    step: kae
