---
- name: Inspect the engines and check the plan
  npuops.ascend.role_step:
    step: plan
    roles: [kae]

- name: Carry out the plan
  ansible.builtin.import_tasks: apply.yml

- name: Deploy the KAE device plugin, if an image is named # noqa: run-once[task]
  npuops.ascend.role_step:
    step: kae_plugin
  run_once: true
