---
- name: Set up the driver
  ansible.builtin.import_role:
    name: npuops.ascend.npu_driver
    tasks_from: apply
  vars:
    __npu_driver_todo: "{{ __ascend_plan.driver }}"
  when: __ascend_plan.driver is defined
  tags: driver

- name: Set up the runtime
  ansible.builtin.import_role:
    name: npuops.ascend.npu_runtime
    tasks_from: apply
  vars:
    __npu_runtime_todo: "{{ __ascend_plan.runtime }}"
  when: __ascend_plan.runtime is defined
  tags: runtime

- name: Set up CANN and the toolbox
  ansible.builtin.import_role:
    name: npuops.ascend.npu_cann
    tasks_from: apply
  vars:
    __npu_cann_todo: "{{ __ascend_plan.cann }}"
  when: __ascend_plan.cann is defined
  tags: cann

- name: Set up the chips' network
  ansible.builtin.import_role:
    name: npuops.ascend.npu_network
    tasks_from: apply
  vars:
    __npu_network_todo: "{{ __ascend_plan.network }}"
  when: __ascend_plan.network is defined
  tags: network

- name: Set up the chips' sharing
  ansible.builtin.import_role:
    name: npuops.ascend.npu_sharing
    tasks_from: apply
  vars:
    __npu_sharing_todo: "{{ __ascend_plan.sharing }}"
  when: __ascend_plan.sharing is defined
  tags: sharing

- name: Set up the KAE engines
  ansible.builtin.import_role:
    name: npuops.ascend.kae
    tasks_from: apply
  vars:
    __kae_todo: "{{ __ascend_plan.kae }}"
  when: __ascend_plan.kae is defined
  tags: kae

- name: Check the node after its changes
  npuops.ascend._node_check:
    after_changes: true
  tags: always
