site_name: jaxassoc
strict: true
exclude_docs: "*.py"
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: material
  font: false
nav:
  - index.md
  - Memories:
      - memories.md
      - choosing.md
      - analysis.md
      - modern.md
      - linear.md
  - Time:
      - fir.md
      - delay.md
      - rnn.md
      - training.md
      - forecasting.md
      - identification.md
  - In use:
      - plots.md
      - files.md
      - extending.md
      - scaling.md
      - performance.md
  - Reference:
      - api.md
      - textbook.md
      - glossary.md
      - architecture.md
markdown_extensions:
  - tables
  - pymdownx.superfences
  - pymdownx.arithmatex:
      generic: true
hooks:
  - docs/mathml.py
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            docstring_options:
              warn_missing_types: false
