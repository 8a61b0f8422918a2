---
- name: Wait for the node's running tests, and start its next ones
  npuops.ascend._fleet_accept:
    phase: advance
  register: __ascend_tests

- name: Go on while it has tests
  ansible.builtin.include_tasks: accept_tests.yml
  when: __ascend_tests.goes_on is defined
