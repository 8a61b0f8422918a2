---
# The variables that only playbooks take, in the form of a role's argument spec.
bundle:
  options:
    ascend_node:
      description: The one node to pack. By default, one of each kind is.
      type: str
    ascend_bundle_tree:
      description: Pack this driver tree on the bastion, with its built modules in host/, and no node's.
      type: path
    ascend_bundle_family:
      description: The chips that this tree is for.
      type: str
      choices: ["310", 310b, 310p, "910", 910b, a3, "950"]
