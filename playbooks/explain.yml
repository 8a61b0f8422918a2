---
- name: Explain why a Pod is Pending, refused, or sees no device
  # The fleet's own variables apply, and with no inventory the API server alone answers.
  hosts: "{{ (['ascend_nodes'] if groups.ascend_nodes | default([]) else []) + (['kae_nodes'] if groups.kae_nodes | default([]) else []) or 'localhost' }}"
  strategy: linear
  gather_facts: false
  become: true
  run_once: true # noqa: run-once[play]
  tasks:
    - name: End with the summary, also after a failure
      block:
        - name: Ask the API server
          npuops.ascend._explain_pod:
            phase: locate
          register: __ascend_located

        - name: Ask the node
          npuops.ascend._node_devices:
          delegate_to: "{{ item }}"
          loop: "{{ __ascend_located.hosts }}"

        - name: Find the cause
          npuops.ascend._explain_pod:
            phase: conclude
          register: ascend_explanation
      always:
        - name: Answer
          npuops.ascend._show_summary:
            playbook: explain
            lines: "{{ ascend_explanation.summary | default([]) }}"
