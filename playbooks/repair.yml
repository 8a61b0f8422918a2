---
- name: Find the node
  ansible.builtin.import_playbook: plays/find_node.yml
  vars:
    __ascend_playbook: repair

- name: Check your before and after tasks
  hosts: &subject "{{ hostvars['localhost']['__ascend_subject'] | default('!all') }}"
  strategy: linear
  gather_facts: false
  tasks:
    - name: Find the files, and show the error if that fails
      block:
        - name: Find your task files
          npuops.ascend._user_tasks:
            phase: find
          register: __ascend_files
      always:
        - name: Show the error, if there is one
          npuops.ascend._show_summary:
            playbook: repair

    # A mistake in a file then ends the run before the node is cordoned.
    - name: Check your task files without running them
      ansible.builtin.include_tasks: tasks/read_user_tasks.yml
      loop: "{{ __ascend_files.task_files }}"
      loop_control:
        loop_var: __ascend_file

- name: Repair the node
  hosts: *subject
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Do the work, and show the summary even after a failure
      block:
        - name: Repair the node
          ansible.builtin.import_tasks: tasks/repair_node.yml

        - name: Fail if the repair was deferred or did not help
          npuops.ascend._node_verdict:
      always:
        - name: Show the summary
          npuops.ascend._show_summary:
            playbook: repair
            lines: "{{ ascend_repair_result.summary | default([]) }}"
