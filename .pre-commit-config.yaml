# `make hooks` installs these. They run the tools that constraints.txt pins, so a commit is checked as CI checks it.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff and mypy
        entry: make lint
        language: system
        types_or: [python, toml]
        pass_filenames: false
