---
# The runbook's kernel.yml, for the lab. Its nodes share the host's kernel, and only report the one in /etc/lab/kernel.
- name: Pretend to install the kernel
  vars:
    release: "{{ kernel | replace('arm64', 'lab') | quote }}"
  ansible.builtin.shell: touch /boot/vmlinuz-{{ release }}; mkdir -p /lib/modules/{{ release }}; echo {{ release }} >/etc/lab/kernel
  changed_when: true
