---
- name: Take our changes off the nodes named with --limit
  hosts: ascend_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Remove the label, handler, runtime and our driver
      npuops.ascend.role_step:
        step: remove
      throttle: "{{ npu_runtime_restart_batch | default(10) | int(1) }}"
