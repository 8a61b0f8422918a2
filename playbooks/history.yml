---
- name: Tell what has happened to a node or a card
  # No host is connected to. The first one only gives its variables, such as the report folder.
  hosts: "{{ 'ascend_nodes' if groups.ascend_nodes | default([]) else 'localhost' }}"
  strategy: linear
  gather_facts: false
  tasks:
    - name: Do the work, and show the summary even after a failure
      block:
        - name: Read the log of events # noqa: run-once[task]
          npuops.ascend._fleet_history:
          run_once: true
          register: ascend_history_result
      always:
        - name: Show the summary # noqa: run-once[task]
          npuops.ascend._show_summary:
            playbook: history
            lines: "{{ ascend_history_result.summary | default([]) }}"
          run_once: true
