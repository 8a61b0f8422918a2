---
- name: Remove our changes from the nodes named with --limit
  hosts: "{{ (['ascend_nodes'] if groups.ascend_nodes | default([]) else []) + (['kae_nodes'] if groups.kae_nodes | default([]) else []) or 'localhost' }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Do the work, and show the summary even after a failure
      block:
        - name: Remove the label, handler, runtime, units and our driver
          npuops.ascend._node_remove:
          throttle: "{{ npu_runtime_restart_batch | default(10) | int(1) }}"
      always:
        - name: Show the summary # noqa: run-once[task]
          npuops.ascend._show_summary:
            playbook: remove
            title: Remove
          run_once: true
