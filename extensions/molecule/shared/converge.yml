---
- name: Converge
  ansible.builtin.import_playbook: npuops.ascend.site
  vars:
    ascend_report_dir: "{{ inventory_dir }}/report"
