---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start the scenario's lab
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - -Bm
          - lab.scenarios
          - create
          - "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_NAME') }}"
          - "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
        chdir: "{{ playbook_dir }}/../../../tests"
      changed_when: true
