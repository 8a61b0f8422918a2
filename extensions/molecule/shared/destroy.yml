---
- name: Destroy
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Stop and remove the scenario's lab
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - -Bm
          - lab.scenarios
          - destroy
          - "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_NAME') }}"
          - "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
        chdir: "{{ playbook_dir }}/../../../tests"
      changed_when: true
