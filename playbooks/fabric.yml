---
- name: Test that the chips reach each other, and name the faulty ports
  hosts: "{{ 'ascend_nodes' if groups.ascend_nodes | default([]) else 'localhost' }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Do the work, and show the summary even after a failure
      block:
        - name: Read the ports
          npuops.ascend._fleet_fabric:
            phase: read
          # A node that cannot be read fails nothing here, so a failure is a bad setting or inventory.
          any_errors_fatal: true

        - name: Ping between the chips
          ansible.builtin.import_tasks: tasks/fabric_pings.yml

        - name: Measure the bandwidth, if asked
          ansible.builtin.include_tasks: tasks/fabric_bandwidth.yml
          when: __ascend_pings.measures_bandwidth

        - name: Find the faulty ports from the results # noqa: run-once[task]
          npuops.ascend._fleet_fabric:
            phase: conclude
          run_once: true
          register: ascend_fabric_result

        - name: Fail unless every port has passed # noqa: run-once[task]
          npuops.ascend._node_verdict:
          run_once: true
      always:
        - name: Show the summary # noqa: run-once[task]
          npuops.ascend._show_summary:
            playbook: fabric
            lines: "{{ ascend_fabric_result.summary | default([]) }}"
          run_once: true
