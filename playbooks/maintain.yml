---
- name: Plan the maintenance
  hosts: &fleet >-
    {{ (['ascend_nodes'] if groups.ascend_nodes | default([]) else []) + (['kae_nodes'] if groups.kae_nodes | default([]) else []) or 'localhost' }}
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Make the plan, and show it or the error
      block:
        - name: Inspect the node
          npuops.ascend._fleet_maintain:
            phase: survey

        - name: Find out which nodes are busy # noqa: run-once[task]
          npuops.ascend._fleet_maintain:
            phase: plan
          run_once: true
          register: ascend_maintain_plan
      always:
        - name: Show the plan # noqa: run-once[task]
          npuops.ascend._show_summary:
            playbook: maintain
            lines: "{{ ascend_maintain_plan.summary | default([]) }}"
          run_once: true

    # A mistake in a file then ends the run before any node is cordoned.
    - name: Check your task files without running them # noqa: run-once[task]
      ansible.builtin.include_tasks: tasks/read_user_tasks.yml
      loop: "{{ ascend_maintain_plan.task_files }}"
      loop_control:
        loop_var: __ascend_file
      run_once: true

- name: Prepare the rollout
  hosts: *fleet
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Order the nodes
      when: not ansible_check_mode
      block:
        - name: Remove a needless record, and stage any packages
          npuops.ascend._fleet_maintain:
            phase: prepare

        - name: Record the nodes to maintain, and split them into batches # noqa: run-once[task]
          npuops.ascend._fleet_maintain:
            phase: order
          run_once: true
          register: __ascend_waves

        - name: Pass the batches to the next play # noqa: run-once[task]
          ansible.builtin.set_fact:
            __ascend_rollout: "{{ __ascend_waves }}"
          delegate_to: localhost
          delegate_facts: true
          run_once: true

- name: Maintain the next batch of nodes
  hosts: "{{ hostvars['localhost']['__ascend_rollout']['hosts'] | default('!all') }}"
  serial: "{{ hostvars['localhost']['__ascend_rollout']['sizes'] | default(1) }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Maintain the node
      ansible.builtin.import_tasks: tasks/maintain_node.yml
      # An earlier playbook of this run may have left its own order.
      when: not ansible_check_mode

- name: Report the results
  hosts: *fleet
  strategy: linear
  gather_facts: false
  tasks:
    - name: Report what was done
      when: not ansible_check_mode
      block:
        - name: Write maintain.json # noqa: run-once[task]
          npuops.ascend._fleet_maintain:
            phase: summary
          run_once: true
          register: ascend_maintain_result

        - name: Fail the nodes that are not done, and then show the summary
          block:
            - name: Fail each node that is not done
              npuops.ascend._node_verdict:
          always:
            - name: Show the summary # noqa: run-once[task]
              npuops.ascend._show_summary:
                playbook: maintain
                lines: "{{ ascend_maintain_result.summary }}"
              run_once: true
