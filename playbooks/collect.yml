---
- name: Collect what the parsers read, for a bug report
  hosts: "{{ (['ascend_nodes'] if groups.ascend_nodes | default([]) else []) + (['kae_nodes'] if groups.kae_nodes | default([]) else []) or 'localhost' }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Do the work, and show the summary even after a failure
      block:
        - name: Collect the outputs, with serial numbers and network addresses masked
          npuops.ascend._node_collect:
      always:
        - name: Show the summary # noqa: run-once[task]
          npuops.ascend._show_summary:
            playbook: collect
            title: Collect
          run_once: true
