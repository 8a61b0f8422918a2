---
- name: Prove that the chips reach each other, and name what keeps them apart
  hosts: "{{ 'ascend_nodes' if groups.ascend_nodes | default([]) else 'localhost' }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: End with the summary, also after a failure
      block:
        - name: Read the ports
          npuops.ascend._fleet_fabric:
            phase: read
          # A node that cannot be read fails nothing here, so a failure is a bad setting or inventory.
          any_errors_fatal: true

        - name: Ping
          ansible.builtin.import_tasks: tasks/fabric_pings.yml

        - name: Measure the bandwidth, if asked
          ansible.builtin.include_tasks: tasks/fabric_bandwidth.yml
          when: __ascend_pings.measures_bandwidth

        - name: Weigh the evidence # noqa: run-once[task]
          npuops.ascend._fleet_fabric:
            phase: conclude
          run_once: true
          register: ascend_fabric_result

        - name: Fail unless every port is proved # noqa: run-once[task]
          npuops.ascend._node_verdict:
          run_once: true
      always:
        - name: Answer # noqa: run-once[task]
          npuops.ascend._show_summary:
            playbook: fabric
            lines: "{{ ascend_fabric_result.summary | default([]) }}"
          run_once: true
