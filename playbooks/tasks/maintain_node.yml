---
- name: Claim and drain the node
  npuops.ascend._fleet_maintain:
    phase: begin
  register: __ascend_turn

- name: Run your tasks
  when: __ascend_turn.tasks != ""
  block:
    - name: Gather facts for your tasks
      ansible.builtin.setup:

    - name: Confirm that the node is still drained
      npuops.ascend._fleet_maintain:
        phase: look_again
      register: __ascend_look

    - name: Include your tasks
      ansible.builtin.include_tasks:
        file: "{{ __ascend_turn.tasks }}"
        apply:
          # Ansible evaluates this for each task, since another run may take the node over while this bastion sleeps.
          when: lookup('npuops.ascend.claim_held', inventory_hostname)
          # This marks the tasks' processes, so that we find those that they leave running.
          environment:
            NPUOPS_ASCEND_TASK: "{{ __ascend_turn.digest }}"
      when: __ascend_look.under_way

    # A role that your tasks include may have handlers. They would otherwise run when the node is in service again.
    - name: Run the handlers
      ansible.builtin.meta: flush_handlers
      when: lookup('npuops.ascend.claim_held', inventory_hostname)
  rescue:
    - name: Leave the node out of service, and stop the rollout
      npuops.ascend._fleet_maintain:
        phase: fail
        task: "{{ ansible_failed_task.name | default('') }}"

- name: Reboot if asked, fix the driver, verify and return to service
  npuops.ascend._fleet_maintain:
    phase: finish
  when: __ascend_turn.under_way

- name: Try again if the node had to wait for another node
  ansible.builtin.include_tasks: maintain_node.yml
  when: __ascend_turn.put_off
