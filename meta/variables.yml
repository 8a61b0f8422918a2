---
# The variables that only playbooks take, in the form of a role's argument spec. Every playbook takes those of `all`.
all:
  options:
    ascend_own_variables:
      description: Your own variables whose names are like ours. They are then not taken for misspellings.
      type: list
      elements: str
      default: []
bundle:
  options:
    ascend_node:
      description: The one node to pack. By default, one of each kind is.
      type: str
    ascend_bundle_tree:
      description: Pack this driver tree or extracted package on the bastion, with its built modules in host/, and no node's.
      type: path
    ascend_bundle_family:
      description: The chips that this tree is for.
      type: str
      choices: ["310", 310b, 310p, "910", 910b, a3, "950"]
find_pods:
  options:
    ascend_node:
      description: The node's name or address. Without it, ascend_device=unhealthy answers for the whole fleet.
      type: str
    ascend_device:
      description: The device, in any form that device_pods_info takes. By default, the node's whole map.
      type: str
    ascend_evict:
      description: Evict the Pods that hold the named device, if the answer is sure.
      type: bool
      default: false
explain:
  options:
    ascend_pod:
      description: The Pod, as NAMESPACE/NAME.
      type: str
    ascend_namespace:
      description: Explain all of this namespace's Pods that request a device, and those that were refused.
      type: str
evidence:
  options:
    ascend_node:
      description: The node's name or address. By default, the one host that --limit names.
      type: str
    ascend_evidence_max_mb: &max_mb
      description: The most MiB that the archive may hold before compression, apart from the vendor's logs. Long logs lose their starts.
      type: int
      default: 20
    ascend_evidence_vendor_logs: &vendor_logs
      description: Add the output of the vendor's own collector, which takes minutes and masks nothing.
      type: bool
      default: false
    ascend_evidence_vendor_max_mb: &vendor_max_mb
      description: The most MiB that the output of the vendor's collector may have. A larger one is left out.
      type: int
      default: 256
repair:
  options:
    ascend_node:
      description: The node's name or address. By default, the one host that --limit names.
      type: str
    ascend_device:
      description: Repair only this chip. By default, all that are unhealthy or withheld.
      type: str
    ascend_allow_reset:
      description: Reset a chip with those that go down with it, and lift the device plugin's isolation of one that is well.
      type: bool
      default: false
    ascend_allow_reboot:
      description: Reboot the node if a reset fails, or a chip has left the bus.
      type: bool
      default: false
    ascend_allow_eviction:
      description: Evict the Pods on the chips that would go down, or for a reboot all, honouring disruption budgets.
      type: bool
      default: false
    ascend_before_tasks: &before_tasks
      description: A file of tasks on the bastion, to run as root on each claimed node before it must be idle.
      type: path
    ascend_after_tasks: &after_tasks
      description: A file of tasks on the bastion, to run as root on each node before it is given back, also after a rollback or a deferral.
      type: path
    ascend_repair_insist:
      description: >-
        Try a reset also for a code that asks for none or is unknown, and for a fault that is back after a repair.
        Let a reboot follow a reset that could not be confirmed.
      type: bool
      default: false
    ascend_repair_memory_days:
      description: For how many days an attempt counts, so that the same is not tried again.
      type: int
      default: 30
    ascend_evidence_max_mb: *max_mb
    ascend_evidence_vendor_logs: *vendor_logs
    ascend_evidence_vendor_max_mb: *vendor_max_mb
history:
  options:
    ascend_node:
      description: The node, by its name in the inventory. With neither this nor ascend_serial, the replaced cards are listed.
      type: str
    ascend_serial:
      description: The serial number of a card.
      type: str
    ascend_history_since:
      description: Leave out the events before this year or date, such as 2027 or 2027-03-31.
      type: str
quarantine:
  options:
    ascend_node:
      description: The node's name or address. By default, the one host that --limit names.
      type: str
    ascend_reason:
      description: Why the node is closed, in at most 200 characters. Everyone who can read the Node sees it.
      type: str
    ascend_quarantine_open:
      description: End the quarantine, if the node passes its checks and has the inventory's versions.
      type: bool
      default: false
upgrade:
  options:
    ascend_upgrade_max_unavailable:
      description: >-
        The most NPU Nodes that may be cordoned, reserved, not Ready or in mid-upgrade at once; a number or a percentage.
        Quarantined Nodes, and new Nodes that are still closed, are not counted.
      type: str
      default: "1"
    ascend_upgrade_reserve:
      description: Close all the nodes of a job together, within the limit, and end. A later run finds them idle.
      type: bool
      default: false
    ascend_upgrade_wait:
      description: Close a job's nodes, and wait this many seconds for each to fall idle.
      type: int
      default: 0
    ascend_upgrade_evict:
      description: Evict a busy node's Pods, after any wait, honouring disruption budgets.
      type: bool
      default: false
    ascend_before_tasks: *before_tasks
    ascend_after_tasks: *after_tasks
    ascend_upgrade_quarantined:
      description: Also work on quarantined nodes, which are skipped otherwise. They stay quarantined.
      type: bool
      default: false
    ascend_upgrade_without_rollback:
      description: Go on where the package of the present driver or runtime is not to be had.
      type: bool
      default: false
    ascend_upgrade_allow_deferred:
      description: Exit with 0 even if busy nodes were deferred or reserved.
      type: bool
      default: false
    ascend_upgrade_abandon:
      description: Give up the unfinished upgrade or maintenance, or the reservation, of the nodes named with --limit, and begin none.
      type: bool
      default: false
maintain:
  options:
    ascend_maintain_tasks:
      description: A file of tasks on the bastion, to run as root on each node while it is empty.
      type: path
    ascend_maintain_reboot:
      description: Reboot each node after those tasks.
      type: bool
      default: false
    ascend_maintain_upgrade:
      description: Also move each node to the inventory's driver, firmware and runtime, in the same outage.
      type: bool
      default: false
    ascend_maintain_afresh:
      description: Do every node, also those that an unfinished rollout of the same job has done.
      type: bool
      default: false
accept:
  options:
    ascend_accept_level:
      description: How much is tested. Each level has the tests of those before it.
      type: str
      choices: [inspect, measure, burn-in]
      default: measure
    ascend_accept_tolerance:
      description: By how many percent a figure may be worse than the median of its peers.
      type: float
      default: 5
    ascend_accept_link_tolerance:
      description: The same for host_to_chip, chip_to_host and port_bandwidth, which also depend on the host and the switches.
      type: float
      default: 20
    ascend_accept_floors:
      description: By test, the worst figure that passes, whatever the peers have.
      type: dict
      default: {}
    ascend_accept_skip:
      description: Tests that are neither run nor judged.
      type: list
      elements: str
      default: []
    ascend_accept_timeout:
      description: Seconds after which one call of ascend-dmi counts as hung, besides the time that a stress test is set to.
      type: int
      default: 300
    ascend_accept_burn_in_minutes:
      description: How long the load of the level burn-in lasts.
      type: int
      default: 20
    ascend_accept_voltage_stress:
      description: At burn-in, also run the vendor's stress test that shifts voltages. It can drop a chip off the bus until a power cycle.
      type: bool
      default: false
    ascend_accept_tests:
      description: Your own tests, which run on each node from the level measure on.
      type: list
      elements: dict
      default: []
      options:
        name:
          description: Its name in the results, of lower-case letters, digits and _.
          type: str
          required: true
        image:
          description: Its image, which needs /bin/sh.
          type: str
          required: true
        command:
          description: A shell command. If it fails twice, the node is rejected.
          type: str
          required: true
        chips:
          description: How many chips it gets. By default, all of the node's.
          type: int
        figure:
          description: A regular expression with one group. Its last match in the output is the figure.
          type: str
        unit:
          description: The figure's unit, for messages.
          type: str
          default: ""
        lower_is_better:
          description: The figure is a time, for example. Its entry in ascend_accept_floors is then a ceiling.
          type: bool
          default: false
        timeout:
          description: Seconds after which it is stopped, at most 3000.
          type: int
          default: 600
fabric:
  options:
    ascend_fabric_bandwidth:
      description: Also measure the bandwidth of the ports whose chips are idle.
      type: bool
      default: false
    ascend_fabric_across_rails:
      description: Expect chips of different numbers in one subnet to reach each other. Turn it off for nodes that are cabled back to back.
      type: bool
      default: true
rank_table:
  options:
    ascend_rank_table_mindie:
      description: Write MindIE's form, in which a server's id is its address.
      type: bool
      default: false
    ascend_rank_table_master:
      description: The host that gets rank 0. By default, the first by name.
      type: str
    ascend_rank_table_host_ip:
      description: A host's own IP address, where that is not its ansible_host.
      type: str
