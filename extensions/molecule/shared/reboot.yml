---
- name: Reboot, with no help from the bastion afterwards
  hosts: node
  gather_facts: false
  become: true
  tasks:
    - name: Reboot
      ansible.builtin.reboot:

    - name: Read the new boot's id
      ansible.builtin.slurp:
        src: /proc/sys/kernel/random/boot_id
      register: boot

    - name: Wait for the kubelet and the device plugin of this boot
      ansible.builtin.command:
        argv:
          - "{{ scenario_kubectl }}"
          - --kubeconfig={{ ascend_kubeconfig }}
          - get
          - node/node
          - --output=jsonpath={.status.nodeInfo.bootID} {.status.conditions[-1:].status} {.status.allocatable.huawei\.com/Ascend910}
      delegate_to: localhost
      become: false
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      register: status
      until: status.stdout == (boot.content | b64decode | trim) ~ ' True 8'
      retries: 60
      delay: 1
      changed_when: false

- name: Verify with a Pod
  ansible.builtin.import_playbook: npuops.ascend.verify
