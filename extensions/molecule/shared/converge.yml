---
- name: Converge
  ansible.builtin.import_playbook: npuops.ascend.site
