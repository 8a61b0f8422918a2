---
add object.playbook:
  - name: accept
    description: Test that idle nodes are fit for a long job, and open or quarantine them
minor_changes:
  - >-
    Your own acceptance tests need the right to get ``pods/log`` in the probe's namespace. docs/cluster.md has the role.
