---
minor_changes:
  - The playbook ``repair`` mends a failed chip, ``evidence`` writes an archive for the vendor's support, and the module ``npu_reset`` resets a chip.
  - With ``ascend_device=unhealthy`` and no node, ``find_pods`` lists the whole fleet's bad chips.
  - >-
    ``verify``, ``find_pods``, ``explain`` and ``upgrade`` name the chips that the device plugin withholds or has isolated. For that, give the
    bastion the new Role in docs/cluster.md, and ``list`` on ``resourceclaims`` if the cluster uses DRA.
  - A command that a message suggests has the user's inventory and kubeconfig.
bugfixes:
  - After an eviction, ``find_pods`` could promise that the replacement would stay off a chip which the plugin still offered.
  - Pods that get chips from HAMi, as dynamic vNPUs or through a DRA claim are found, and one with a claim makes its node busy.
  - >-
    ``explain`` no longer takes HAMi's keys for misspellings, a crashed plugin for a wrong key, withheld chips for a busy fleet, or
    another vendor's hook for ascend-docker-runtime.
  - The probe no longer fails a node whose device plugin ``site`` has just replaced.
