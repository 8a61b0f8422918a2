---
- name: Plan the acceptance tests
  hosts: &fleet "{{ 'ascend_nodes' if groups.ascend_nodes | default([]) else 'localhost' }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Make the plan, and show it or the error
      block:
        - name: Inspect the node and its ports
          npuops.ascend._fleet_accept:
            phase: survey
          # A node that cannot be read fails nothing here, so a failure is a bad setting or inventory.
          any_errors_fatal: true

        - name: Find out which nodes can be tested # noqa: run-once[task]
          npuops.ascend._fleet_accept:
            phase: plan
          run_once: true
          register: ascend_accept_plan
      always:
        - name: Show the plan # noqa: run-once[task]
          npuops.ascend._show_summary:
            playbook: accept
            lines: "{{ ascend_accept_plan.summary | default([]) }}"
          run_once: true

    - name: Ping between the chips
      ansible.builtin.include_tasks: tasks/fabric_pings.yml
      when: ascend_accept_plan.pings

    - name: Split the nodes into batches
      ansible.builtin.import_tasks: tasks/accept_order.yml
      vars:
        __ascend_phase: order

- name: Test the next batch of nodes
  hosts: &batches "{{ hostvars['localhost']['__ascend_acceptance']['hosts'] | default('!all') }}"
  serial: &sizes "{{ hostvars['localhost']['__ascend_acceptance']['sizes'] | default(1) }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Test the batch
      ansible.builtin.import_tasks: tasks/accept_batch.yml
      # An earlier playbook of this run may have left its own order.
      when: not ansible_check_mode

- name: Compare the first batches with the later ones
  hosts: *fleet
  strategy: linear
  gather_facts: false
  tasks:
    - name: Find the accepted nodes that stand out now
      ansible.builtin.import_tasks: tasks/accept_order.yml
      vars:
        __ascend_phase: order_again

- name: Test the nodes again that stand out now
  hosts: *batches
  serial: *sizes
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Test the batch
      ansible.builtin.import_tasks: tasks/accept_batch.yml
      when: not ansible_check_mode

- name: Report the results
  hosts: *fleet
  strategy: linear
  gather_facts: false
  tasks:
    - name: Report what was found
      when: not ansible_check_mode
      block:
        - name: Write accept.json # noqa: run-once[task]
          npuops.ascend._fleet_accept:
            phase: conclude
          run_once: true
          register: ascend_accept_result

        - name: Fail the nodes that are not accepted, and then show the summary
          block:
            - name: Fail each node that is not accepted
              npuops.ascend._node_verdict:
          always:
            - name: Show the summary # noqa: run-once[task]
              npuops.ascend._show_summary:
                playbook: accept
                lines: "{{ ascend_accept_result.summary }}"
              run_once: true
