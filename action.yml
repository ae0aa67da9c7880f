name: specgate
description: Fail a pull request that changes what a spec-tagged test asserts while the cited clause stays as it was.
branding:
  icon: shield
  color: green

inputs:
  mode:
    description: "`block` or `warn`. Overrides the policy."
  policy:
    description: A policy file to use in place of specgate.kdl. If base has the file, base's copy is read.
  base:
    description: A branch, tag or commit to compare with, in place of the event's base.
  template:
    description: A minijinja template for the job summary. If base has the file, base's copy is read.
  examples:
    description: Whether to run the specs' examples, `true` or `false`.
    default: "true"
  test-results:
    description: Globs of the JUnit XML files that the job's tests wrote, one on each line. Each tagged test must have passed.
  sarif:
    description: A path to write a SARIF report to.
  working-directory:
    description: A directory inside the checkout to judge. The other inputs' paths start here.
    default: .
  binary:
    description: A specgate binary to use as it is, in place of the release.
  token:
    description: Fetches missing commits when the checkout kept no credentials. Needs only `contents:read`.
    default: ${{ github.token }}

outputs:
  verdict:
    description: "`pass`, `fail`, or `error` when the change could not be judged."
    value: ${{ steps.check.outputs.verdict || 'error' }}
  violations:
    description: The number of violations.
    value: ${{ steps.check.outputs.violations }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.check.outputs.report }}
  instructions:
    description: The path of the instructions for a coding agent.
    value: ${{ steps.check.outputs.instructions }}
  binary:
    description: The path of the specgate binary, for later steps.
    value: ${{ inputs.binary || steps.install.outputs.binary }}

runs:
  using: composite
  steps:
    - name: Install specgate
      id: install
      if: inputs.binary == ''
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: bash "$GITHUB_ACTION_PATH/scripts/install.sh" --action "$RUNNER_TEMP/specgate-bin"

    - name: Restore the source build
      id: restore
      if: steps.install.outputs.cache-key
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.install.outputs.binary }}
        key: ${{ steps.install.outputs.cache-key }}

    - name: Build specgate
      id: build
      if: steps.install.outputs.cache-key && steps.restore.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/install.sh" "$RUNNER_TEMP/specgate-bin"

    # Saved now rather than at the end of the job, when the examples could have replaced the binary.
    - name: Save the source build
      if: steps.build.outcome == 'success'
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.install.outputs.binary }}
        key: ${{ steps.install.outputs.cache-key }}

    # A step of its own, so that the token is out of reach by the time the examples run.
    - name: Fetch the commits to compare
      id: fetch
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SPECGATE: ${{ inputs.binary || steps.install.outputs.binary }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: '"$SPECGATE" action fetch'

    - name: Check the change
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SPECGATE: ${{ inputs.binary || steps.install.outputs.binary }}
        INPUT_BASE: ${{ steps.fetch.outputs.base }}
        INPUT_HEAD: ${{ steps.fetch.outputs.head }}
        INPUT_TIP: ${{ steps.fetch.outputs.tip }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_TEMPLATE: ${{ inputs.template }}
        INPUT_EXAMPLES: ${{ inputs.examples }}
        INPUT_TEST_RESULTS: ${{ inputs.test-results }}
        INPUT_SARIF: ${{ inputs.sarif }}
      run: '"$SPECGATE" action check'
