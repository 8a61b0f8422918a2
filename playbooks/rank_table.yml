---
- name: Write the rank table
  hosts: "{{ 'ascend_nodes' if groups.ascend_nodes | default([]) else 'localhost' }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Do the work, and show the summary even after a failure
      block:
        - name: Read the ports
          npuops.ascend._fleet_rank_table:
            phase: read

        - name: Check the addresses, and write the table # noqa: run-once[task]
          npuops.ascend._fleet_rank_table:
            phase: write
          run_once: true
          register: ascend_rank_table_result
      always:
        - name: Show the summary # noqa: run-once[task]
          npuops.ascend._show_summary:
            playbook: rank_table
            lines: "{{ ascend_rank_table_result.summary | default([]) }}"
          run_once: true
