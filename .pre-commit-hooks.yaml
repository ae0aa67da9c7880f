- id: specgate
  name: specgate
  description: Fail when a spec-tagged test changes and its clause does not.
  entry: scripts/pre-commit.sh check --no-examples
  language: script
  pass_filenames: false
  always_run: true

- id: specgate-installed
  name: specgate
  description: The same check, with the specgate that is on the path.
  entry: specgate check --no-examples
  language: system
  pass_filenames: false
  always_run: true
