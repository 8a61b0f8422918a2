---
# meta/argument_specs.yml describes these, and those that have no default.
kae_engines: []
kae_qos: []
kae_device_plugin_image: ""
kae_device_plugin_qos: false
