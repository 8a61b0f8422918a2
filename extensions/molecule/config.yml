---
# Shared by the scenarios. `make molecule` starts a lab for each and runs it on that lab's bastion.
prerun: false
ansible:
  cfg:
    defaults:
      collections_path: ${LAB_FOLDER}/collections
    ssh_connection:
      pipelining: true
      ssh_args: -F ${LAB_FOLDER}/ssh_config -o ControlMaster=auto -o ControlPersist=30s
      control_path_dir: ${LAB_FOLDER}/ssh
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --inventory=${LAB_FOLDER}/inventory.yml
        - --limit=node
  playbooks:
    converge: ../shared/converge.yml
    side_effect: ../shared/reboot.yml
scenario:
  test_sequence:
    - prepare
    - converge
    - idempotence
    - side_effect
    - verify ../shared/converged
    - side_effect ../shared/remove.yml
    - verify ../shared/removed
    - converge
    - verify ../shared/converged
verifier:
  name: testinfra
  options:
    ansible-inventory: ${LAB_FOLDER}/inventory.yml
    p: no:cacheprovider
