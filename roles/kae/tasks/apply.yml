---
- name: Load the modules, create VFs, set QoS, and restore them at each boot
  npuops.ascend._kae_apply:
  when: __kae_todo.set_up
