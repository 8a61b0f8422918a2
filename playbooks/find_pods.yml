---
- name: Find the Pods that hold a device
  # The fleet's own variables apply, and with no inventory the API server alone answers.
  hosts: &fleet >-
    {{ (['ascend_nodes'] if groups.ascend_nodes | default([]) else []) + (['kae_nodes'] if groups.kae_nodes | default([]) else []) or 'localhost' }}
  strategy: linear
  gather_facts: false
  become: true
  run_once: true # noqa: run-once[play]
  tasks:
    - name: Find the nodes to ask, and show the error if that fails
      block:
        - name: Look the nodes up in the cluster
          npuops.ascend._find_pods:
            phase: locate
          register: __ascend_located
      always:
        - name: Show the error, if there is one
          npuops.ascend._show_summary:
            playbook: find_pods

    - name: Read the node's devices and their users
      npuops.ascend._node_devices:
      delegate_to: "{{ item }}"
      loop: "{{ __ascend_located.hosts }}"

    - name: Pass the nodes to the next play
      ansible.builtin.set_fact:
        __ascend_to_ask: "{{ __ascend_located.fleet }}"
      delegate_to: localhost
      delegate_facts: true

- name: Ask every node, if no node is named
  hosts: "{{ hostvars['localhost']['__ascend_to_ask'] | default('!all') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Read the node's devices and their users
      npuops.ascend._node_devices:

- name: Report the Pods
  hosts: *fleet
  strategy: linear
  gather_facts: false
  run_once: true # noqa: run-once[play]
  tasks:
    - name: Do the work, and show the summary even after a failure
      block:
        - name: Match the devices to Pods, and evict them if asked
          npuops.ascend._find_pods:
            phase: conclude
          register: ascend_found_pods

        - name: Fail if the eviction was refused
          npuops.ascend._node_verdict:
      always:
        - name: Show the summary
          npuops.ascend._show_summary:
            playbook: find_pods
            lines: "{{ ascend_found_pods.summary | default([]) }}"
