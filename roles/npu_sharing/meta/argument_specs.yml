---
argument_specs:
  main:
    short_description: Split the chips into vNPUs, or let containers share them
    description:
      - Makes static vNPUs, or sets the driver's device-share switch, and has each boot restore them.
      - A card that is in use is not changed.
    options:
      npu_sharing_vnpus:
        description: The static vNPUs. A chip that no entry names keeps its slices, unless this collection has made them.
        type: list
        elements: dict
        options:
          templates:
            description: One template for each slice of a chip. An empty list makes the chip whole.
            type: list
            elements: str
            required: true
          chips:
            description: The chips' physical ids. Without it, the entry is for all chips that no other entry names.
            type: list
            elements: int
      npu_sharing_device_share:
        description: Whether several containers may use one chip at once. This gives no isolation. Without it, the switch is left as it is.
        type: bool
      npu_sharing_hami:
        description: HAMi's device plugin serves this node, so ours stays off it. It turns the device-share switch on, unless you set that to false.
        type: bool
        default: false
