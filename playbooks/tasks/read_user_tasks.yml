---
# Ansible loads the import together with this file, and so finds a mistake in it. The play ends before any of it runs.
- name: Stop before your tasks
  ansible.builtin.meta: end_play

- name: Load your tasks
  ansible.builtin.import_tasks: "{{ __ascend_file }}"
