---
- name: Prepare
  hosts: node
  gather_facts: false
  tasks:
    - name: Keep containerd's config, which remove must give back
      ansible.builtin.fetch:
        src: /etc/containerd/config.toml
        dest: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/config.toml"
        flat: true

    - name: Pack the driver of another node
      ansible.builtin.command:
        argv: [ansible-playbook, --inventory, "{{ inventory_file }}", --limit, builder, npuops.ascend.bundle]
      delegate_to: localhost
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      when: "'builder' in groups['all']"
      changed_when: true
