---
argument_specs:
  main:
    short_description: Give the chips' RoCE ports their addresses and settings
    description:
      - Gives each chip's RoCE port its address, gateway and other settings, and reads them back.
      - The ports of chips that are in use are left as they are.
    options:
      npu_network_addresses:
        description: Each chip's address, by physical id. One without its prefix length takes that of the subnet.
        type: list
        elements: str
        default: []
      npu_network_first_address:
        description: Chip 0's address with its prefix length; the other chips count on from it. With several, the chips take them in turn.
        type: list
        elements: str
        default: []
      npu_network_subnet:
        description: >-
          The subnet from which the node's index gives it addresses, or in which the given ones must lie. With several, the chips take them in turn.
        type: list
        elements: str
        default: []
      npu_network_node_index:
        description: The node's own number, from 0, which places its addresses in the subnet.
        type: int
      npu_network_addresses_per_node:
        description: How many addresses of the subnets each index stands for. It must be the same on every node.
        type: int
        default: 16
      npu_network_gateway:
        description: The gateway, or one for each subnet.
        type: list
        elements: str
        default: []
      npu_network_netdetect:
        description: The address that each chip watches for its net_health, or one for each subnet. By default, the gateway.
        type: list
        elements: str
        default: []
      npu_network_mtu:
        description: The MTU, from 1280 to 9702.
        type: int
      npu_network_tls:
        description: Whether the chips use TLS with each other.
        type: bool
      npu_network_pfc:
        description: A 0 or a 1 for each of the eight priorities, where 1 turns PFC on.
        type: list
        elements: int
        default: []
      npu_network_dscp:
        description: The traffic class, 0 to 3, for each DSCP value that is named.
        type: dict
        default: {}
      npu_network_pool:
        description: Nodes of one pool train together, and are compared and pinged with each other. By default, each chip family is one.
        type: str
