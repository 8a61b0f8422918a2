---
- name: Remove
  ansible.builtin.import_playbook: npuops.ascend.remove
