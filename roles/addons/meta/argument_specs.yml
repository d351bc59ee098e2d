---
argument_specs:
  main:
    short_description: Installs one addon, limits its ports to the VPC, and starts its units
    description: An addon that is no longer listed needs no tasks here, since the agent removes what a run stops managing.
    options:
      airlift_addon:
        description: The addon, as its role's meta/airlift.yml and the service's spec describe it.
        type: dict
        required: true
        options:
          name:
            description: That of its layer and its role.
            type: str
            required: true
          embedded:
            description: Whether its role is Airlift's own addon_NAME, and not in its layer.
            type: bool
            required: true
          units:
            description: The services to enable and start.
            type: list
            elements: str
            required: true
          ports:
            description: Each port on which it listens, with its protocol.
            type: list
            elements: dict
            required: true
          settings:
            description: Its variables, which the run has already. They are saved for its removal.
            type: dict
            required: true
