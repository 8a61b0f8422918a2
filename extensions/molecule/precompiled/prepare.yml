---
- name: Make the bundle on another node
  hosts: node
  gather_facts: false
  tasks:
    - name: Pack the builder's driver
      ansible.builtin.command:
        argv: [ansible-playbook, --inventory, "{{ inventory_file }}", --limit, builder, npuops.ascend.bundle]
      delegate_to: localhost
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      changed_when: true
