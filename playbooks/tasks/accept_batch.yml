---
- name: Keep the batch's claims alive # noqa: run-once[task]
  npuops.ascend._fleet_accept:
    phase: begin_batch
  run_once: true

- name: Claim the node, and start its tests
  npuops.ascend._fleet_accept:
    phase: start
  register: __ascend_tests

- name: Run the tests to their end
  ansible.builtin.include_tasks: accept_tests.yml
  when: __ascend_tests.goes_on is defined

- name: Find the figures that stand out # noqa: run-once[task]
  npuops.ascend._fleet_accept:
    phase: plan_repeats
  run_once: true
  register: __ascend_repeats

- name: Measure those again
  ansible.builtin.include_tasks: accept_tests.yml
  when: __ascend_repeats.any_due

- name: Pair the ports # noqa: run-once[task]
  npuops.ascend._fleet_accept:
    phase: plan_bandwidth
  run_once: true
  register: __ascend_bandwidth

- name: Run each pass of the ports' bandwidth test
  ansible.builtin.include_tasks: fabric_bandwidth_pass.yml
  loop: "{{ __ascend_bandwidth.passes | default([]) }}"
  loop_control:
    loop_var: __ascend_pass

- name: Inspect and verify the node after its tests
  npuops.ascend._fleet_accept:
    phase: verify

- name: Judge the nodes # noqa: run-once[task]
  npuops.ascend._fleet_accept:
    phase: judge
  run_once: true

- name: Open or quarantine the node, and give it back
  npuops.ascend._fleet_accept:
    phase: finish
