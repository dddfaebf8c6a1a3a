site_name: geoprep
site_dir: build/manual
strict: true
use_directory_urls: false
exclude_docs: "*.py\n__pycache__"
hooks: [docs/hooks.py]
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
extra_css: [wide.css]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, {toc: {permalink: true}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., models]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            filters: ["!^_"]
            heading_level: 3
nav:
  - Home: index.md
  - Guides: [seafloor.md, maps.md, land.md, mars.md, runs.md, data.md]
  - Tutorials:
      - notebooks/1_seafloor_map.md
      - notebooks/2_land_cover.md
      - notebooks/3_photos_and_bathymetry.md
      - notebooks/4_mars_adaptation.md
      - notebooks/5_your_own_loop.md
      - notebooks/6_why_random_splits_flatter.md
  - Reference:
      - Commands: commands.md
      - Python: python.md
      - models/README.md
      - conventions.md
      - store.md
      - scaling.md
      - benchmarks.md
      - limits.md
  - Developing: [architecture.md, new-recipe.md, CONTRIBUTING.md, CHANGELOG.md]
not_in_nav: models/cards/*
