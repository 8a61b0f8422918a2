---
- name: Set the ports of the chips that are not in use, and read them back
  npuops.ascend._network_apply:
  when: __npu_network_todo.set_ports
