---
- name: Explain why a Pod is Pending, refused, or sees no device
  # The fleet's own variables apply, and with no inventory the API server alone answers.
  hosts: "{{ (['ascend_nodes'] if groups.ascend_nodes | default([]) else []) + (['kae_nodes'] if groups.kae_nodes | default([]) else []) or 'localhost' }}"
  strategy: linear
  gather_facts: false
  become: true
  run_once: true # noqa: run-once[play]
  tasks:
    - name: Do the work, and show the summary even after a failure
      block:
        - name: Look the Pod up in the cluster
          npuops.ascend._explain_pod:
            phase: locate
          register: __ascend_located

        - name: Read the node's devices and their users
          npuops.ascend._node_devices:
          delegate_to: "{{ item }}"
          loop: "{{ __ascend_located.hosts }}"

        - name: Find the cause
          npuops.ascend._explain_pod:
            phase: conclude
          register: ascend_explanation
      always:
        - name: Show the summary
          npuops.ascend._show_summary:
            playbook: explain
            lines: "{{ ascend_explanation.summary | default([]) }}"
