---
- name: Cordon and empty the node
  npuops.ascend._fleet_maintain:
    phase: begin
  register: __ascend_turn

- name: Run your tasks
  when: __ascend_turn.tasks != ""
  block:
    - name: Gather facts for your tasks
      ansible.builtin.setup:

    - name: Confirm that the node is still empty
      npuops.ascend._fleet_maintain:
        phase: look_again
      register: __ascend_look

    - name: Include your tasks
      ansible.builtin.include_tasks:
        file: "{{ __ascend_turn.tasks }}"
        apply:
          # It is asked anew for each task, since another run may take the node over while this bastion sleeps.
          when: lookup('npuops.ascend.claim_held', inventory_hostname)
          # By this we find what the tasks leave running.
          environment:
            NPUOPS_ASCEND_TASK: "{{ __ascend_turn.digest }}"
      when: __ascend_look.under_way

    # A role that your tasks include may have some. They would otherwise run when the node is in service again.
    - name: Run the handlers
      ansible.builtin.meta: flush_handlers
      when: lookup('npuops.ascend.claim_held', inventory_hostname)
  rescue:
    - name: Leave the node cordoned, and stop the rollout
      npuops.ascend._fleet_maintain:
        phase: fail
        task: "{{ ansible_failed_task.name | default('') }}"

- name: Reboot if asked, mend the driver, verify and uncordon
  npuops.ascend._fleet_maintain:
    phase: finish
  when: __ascend_turn.under_way

- name: Take the turn that had to wait for another node's
  ansible.builtin.include_tasks: maintain_node.yml
  when: __ascend_turn.put_off
