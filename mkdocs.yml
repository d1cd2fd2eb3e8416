site_name: fairlib
strict: true
theme: {name: readthedocs, highlightjs: false}  # which would load from another site
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
hooks: [scripts/reference.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_if_no_docstring: true
            show_signature_annotations: true
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
            docstring_style: null
nav:
  - index.md
  - tutorial.md
  - demos.md
  - upgrading.md
  - Tasks:
      - agents.md
      - runs.md
      - models.md
      - local.md
      - guardrails.md
      - providers.md
      - files.md
      - documents.md
      - memory.md
      - teams.md
      - durability.md
      - interfaces.md
      - server.md
      - front-ends.md
      - deploying.md
      - proxy.md
      - tools.md
      - mcp.md
      - export.md
      - reliability.md
      - evaluation.md
      - settings.md
  - How it works:
      - architecture.md
      - security.md
      - limits.md
      - formats.md
      - figures.md
  - Reference:
      - reference/api.md
      - reference/settings.md
      - reference/commands.md
