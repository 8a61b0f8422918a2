breaking_changes:
  - site, verify, fabric - fail a chip with no certificate among chips that use TLS, and one whose certificate has expired (``network.certificate``). Renew the certificate, or set ``npu_network_tls=false`` for the whole pool and run ``site``.
  - rank_table - refuses a failed chip, a port that cannot connect, and one that ``fabric`` has blamed for lost pings. Mend it and run ``fabric`` again, or leave the node out with ``--limit``.
  - fabric - no longer prints its warnings as Python dictionaries. In ``ascend_fabric_result`` they are now under ``port_warnings``; ``fabric.json`` is unchanged.
bugfixes:
  - npu_reset, repair - a good reset of chips that have addresses is no longer reported as failed. The chips' settings are read back after their recovery.
  - check mode, verify, fabric and collect leave ``/etc/hccn.conf`` as it was, although the vendor's TLS query writes to it. Lines that the tool writes by itself no longer keep the addresses from being put back after an install.
  - npu_network - a chip with no certificate counts as having TLS off, so ``npu_network_tls=false`` works on it.
  - verify, fabric - name a missing optical module, and a gateway or netdetect address that does not answer. A question that a chip does not answer is no longer taken for a missing setting.
  - fabric - the bandwidth test runs over IPv6. An HCCS ping waits while the device is occupied, and one that cannot be sent gives the tool's reason.
  - verify, fabric, rank_table - an A3 is in a super pod if its server index says so. Lone servers with the pod id 0 no longer fail, and a pod whose id is not set gets a warning.
  - npu_network - PFC on too many priorities, a subnet that the driver reserves, and IPv6 on an Atlas 9000 A3 are refused before any change. An Atlas 300I A2 is known to have no port, and the 950's network is called not supported.
  - npu_network - a 910 server gets one gateway for each group of four chips, which is all that it can keep, so ``site`` converges there.
  - site, verify - of a key that ``/etc/hccn.conf`` has twice, the first line counts, as for the vendor's tool. ``verify`` names the repeat, and ``site`` takes it out.
  - variables - a JSON list given as ``-e name=[...]`` is read as a list, and other text in brackets is refused.
  - npu_network - ``pfc`` takes booleans. Loopback, multicast, network and broadcast addresses are refused.
  - maintain - does not take a node out of service for, or report, a change of addresses that another host still has.
  - verify - the advice to run ``hccn_tool`` gives its full path where the driver is precompiled.
