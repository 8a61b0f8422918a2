---
- name: Collect what the parsers read, for a bug report
  hosts: "{{ groups | select('in', ['ascend_nodes', 'kae_nodes']) | list or 'localhost' }}"
  gather_facts: false
  become: true
  tasks:
    - name: Collect, with serial numbers and network addresses masked
      npuops.ascend.role_step:
        step: collect
        roles_by_group:
          ascend_nodes: [npu_verify]
          kae_nodes: [kae]
      register: __ascend_collected

    - name: Read this file before you send it
      ansible.builtin.debug:
        msg: "{{ __ascend_collected.path }}"
