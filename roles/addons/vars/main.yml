---
# An addon's role may use this.
airlift_addon_dir: /opt/airlift/current/{{ airlift_addon.name }} # noqa: var-naming[no-role-prefix]

addons_role: >-
  {{ 'addon_' ~ airlift_addon.name if airlift_addon.embedded else airlift_addon_dir ~ '/roles/' ~ airlift_addon.name }}
addons_config_dir: /etc/airlift-{{ airlift_addon.name | replace('_', '-') }}
# The agent removes a unit's file here together with the unit.
addons_run_dir: /run/airlift-agent/started-with
addons_table: airlift_{{ airlift_addon.name }}
addons_removal_vars:
  airlift_addon: "{{ airlift_addon }}"
  airlift_addon_dir: "{{ airlift_addon_dir }}"
  airlift_private_address: "{{ airlift_private_address }}"
  airlift_vpc_range: "{{ airlift_vpc_range }}"
