---
# A round of a node's turn has paused for a file of the user's tasks. It has registered __ascend_turn.
- name: Run your tasks
  block:
    - name: Gather facts for your tasks
      ansible.builtin.setup:

    - name: Confirm that your tasks may start
      npuops.ascend._user_tasks:
        phase: confirm
      register: __ascend_look

    - name: Include your tasks
      ansible.builtin.include_tasks:
        file: "{{ __ascend_turn.tasks }}"
        apply:
          # Ansible evaluates this for each task, since another run may take the node over while this bastion sleeps.
          when: lookup('npuops.ascend.claim_held', inventory_hostname)
          # This marks the tasks' processes, so that we find those that they leave running.
          environment:
            NPUOPS_ASCEND_TASK: "{{ __ascend_turn.mark }}"
      when: __ascend_look.goes_on is defined

    # A role that your tasks include may have handlers. They would otherwise run when the node is in service again.
    - name: Run the handlers
      ansible.builtin.meta: flush_handlers
      when: lookup('npuops.ascend.claim_held', inventory_hostname)
  rescue:
    - name: Record the failure of your task
      npuops.ascend._user_tasks:
        phase: fail
        task: "{{ ansible_failed_task.name | default('') }}"
