---
- name: Plan the upgrade
  hosts: &fleet "{{ 'ascend_nodes' if groups.ascend_nodes | default([]) else 'localhost' }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Make the plan, and show it or the error
      block:
        - name: Inspect the node
          npuops.ascend._fleet_upgrade:
            phase: survey

        - name: Find out which nodes are busy # noqa: run-once[task]
          npuops.ascend._fleet_upgrade:
            phase: plan
          run_once: true
          register: ascend_upgrade_plan
      always:
        - name: Show the plan # noqa: run-once[task]
          npuops.ascend._show_summary:
            playbook: upgrade
            lines: "{{ ascend_upgrade_plan.summary | default([]) }}"
          run_once: true

    # A mistake in a file then ends the run before any node is cordoned.
    - name: Check your task files without running them # noqa: run-once[task]
      ansible.builtin.include_tasks: tasks/read_user_tasks.yml
      loop: "{{ ascend_upgrade_plan.task_files }}"
      loop_control:
        loop_var: __ascend_file
      run_once: true

- name: Stage the packages
  hosts: *fleet
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Prepare the rollout
      when: not ansible_check_mode
      block:
        - name: Stage the new packages and the rollback packages
          npuops.ascend._fleet_upgrade:
            phase: stage

        - name: Split the nodes into batches # noqa: run-once[task]
          npuops.ascend._fleet_upgrade:
            phase: order
          run_once: true
          register: __ascend_waves

        - name: Pass the batches to the next play # noqa: run-once[task]
          ansible.builtin.set_fact:
            __ascend_rollout: "{{ __ascend_waves }}"
          delegate_to: localhost
          delegate_facts: true
          run_once: true

- name: Upgrade the next batch of nodes
  hosts: "{{ hostvars['localhost']['__ascend_rollout']['hosts'] | default('!all') }}"
  serial: "{{ hostvars['localhost']['__ascend_rollout']['sizes'] | default(1) }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Upgrade the node
      ansible.builtin.import_tasks: tasks/upgrade_node.yml
      # An earlier playbook of this run may have left its own order.
      when: not ansible_check_mode

- name: Report the results
  hosts: ascend_nodes
  strategy: linear
  gather_facts: false
  tasks:
    - name: Report what was done
      when: not ansible_check_mode
      block:
        - name: Write upgrade.json # noqa: run-once[task]
          npuops.ascend._fleet_upgrade:
            phase: summary
          run_once: true
          register: ascend_upgrade_result

        - name: Fail the nodes that are not done, and then show the summary
          block:
            - name: Fail each node that does not have the inventory's versions
              npuops.ascend._node_verdict:
          always:
            - name: Show the summary # noqa: run-once[task]
              npuops.ascend._show_summary:
                playbook: upgrade
                lines: "{{ ascend_upgrade_result.summary }}"
              run_once: true
