---
- name: Choose the batches of the next play
  when: not ansible_check_mode
  block:
    - name: Order the nodes that are due # noqa: run-once[task]
      npuops.ascend._fleet_accept:
        phase: "{{ __ascend_phase }}"
      run_once: true
      register: __ascend_waves

    - name: Pass the batches to the next play # noqa: run-once[task]
      ansible.builtin.set_fact:
        __ascend_acceptance: "{{ __ascend_waves }}"
      delegate_to: localhost
      delegate_facts: true
      run_once: true
