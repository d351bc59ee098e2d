---
argument_specs:
  main:
    short_description: Runs process-exporter, which reports what some programs use
    options:
      process_exporter_programs:
        description: The names of the programs to report on.
        type: list
        elements: str
        required: true
      process_exporter_threads:
        description: Whether to report on each program's threads too.
        type: bool
        default: false
