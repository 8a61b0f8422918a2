---
- name: Plan the maintenance
  hosts: &fleet >-
    {{ (['ascend_nodes'] if groups.ascend_nodes | default([]) else []) + (['kae_nodes'] if groups.kae_nodes | default([]) else []) or 'localhost' }}
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Show the plan, or why there is none
      block:
        - name: Inspect the node
          npuops.ascend._fleet_maintain:
            phase: survey

        - name: Ask the cluster which nodes are busy # noqa: run-once[task]
          npuops.ascend._fleet_maintain:
            phase: plan
          run_once: true
          register: ascend_maintain_plan
      always:
        - name: Plan # noqa: run-once[task]
          npuops.ascend._show_summary:
            playbook: maintain
            lines: "{{ ascend_maintain_plan.summary | default([]) }}"
          run_once: true

    # A slip in the file then ends the run before any node is cordoned.
    - name: Read your tasks, and run none # noqa: run-once[task]
      ansible.builtin.include_tasks: tasks/maintain_read.yml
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
    - name: Put the nodes in order
      when: not ansible_check_mode
      block:
        - name: Take off the record of a run that changed nothing
          npuops.ascend._fleet_maintain:
            phase: tidy

        - name: Note which nodes are due, and order them # noqa: run-once[task]
          npuops.ascend._fleet_maintain:
            phase: order
          run_once: true
          register: __ascend_waves

        - name: Hand the order to the next play # noqa: run-once[task]
          ansible.builtin.set_fact:
            __ascend_rollout: "{{ __ascend_waves }}"
          delegate_to: localhost
          delegate_facts: true
          run_once: true

- name: Maintain the next nodes
  hosts: "{{ hostvars['localhost']['__ascend_rollout']['hosts'] | default('!all') }}"
  serial: "{{ hostvars['localhost']['__ascend_rollout']['sizes'] | default(1) }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Take a turn
      ansible.builtin.import_tasks: tasks/maintain_node.yml
      # An earlier playbook of this run may have left its own order.
      when: not ansible_check_mode

- name: Sum up
  hosts: *fleet
  strategy: linear
  gather_facts: false
  tasks:
    - name: Sum up what was done
      when: not ansible_check_mode
      block:
        - name: Write maintain.json # noqa: run-once[task]
          npuops.ascend._fleet_maintain:
            phase: summary
          run_once: true
          register: ascend_maintain_result

        - name: End with the summary, also after a failure
          block:
            - name: Fail each node that is not done
              npuops.ascend._node_verdict:
          always:
            - name: Summary # noqa: run-once[task]
              npuops.ascend._show_summary:
                playbook: maintain
                lines: "{{ ascend_maintain_result.summary }}"
              run_once: true
