name: bawn
description: Run a step in a sandbox, with its keys masked and its changes staged for review
branding:
  icon: shield
  color: gray-dark

inputs:
  run:
    description: The script, for bash with -e and pipefail
    required: true
  allow-hosts:
    description: Hosts that it may reach, one HOST[:PORT] a line
  secrets:
    description: >-
      One NAME=HOST[,HOST] a line. Give each value in the step's `env`. The script sees a stand-in,
      and only those hosts get the real value
  settings:
    description: A settings file, relative to the working directory
  options:
    description: More arguments for `bawn run`, one a line, such as --timeout=30m
  working-directory:
    description: Where the script starts
    default: .
  apply:
    description: Whether to move the changes into the checkout if the script succeeds
    default: "false"
  stage:
    description: >-
      With false, the script works in the checkout, and its changes are undone if it fails. That
      needs no namespaces, no cgroup and no root, so it suits a job in a container
    default: "true"
  bawn:
    description: The path of an installed bawn. Without it, the action builds and installs its own

outputs:
  status:
    description: The exit status of `bawn run`
    value: ${{ steps.run.outputs.status }}
  changed:
    description: Whether the script changed the workspace, as true or false
    value: ${{ steps.run.outputs.changed }}
  diff:
    description: The path of the staged changes, as a patch
    value: ${{ steps.run.outputs.diff }}
  events:
    description: The path of the event record, in JSON Lines
    value: ${{ steps.run.outputs.events }}
  directory:
    description: The directory that holds those two, and nothing else
    value: ${{ steps.run.outputs.directory }}

runs:
  using: composite
  steps:
    - if: inputs.bawn == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/action/install"'
    # Inputs reach the script as variables. An expression inside `run` would be shell code.
    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BAWN_INPUT_RUN: ${{ inputs.run }}
        BAWN_INPUT_ALLOW_HOSTS: ${{ inputs.allow-hosts }}
        BAWN_INPUT_SECRETS: ${{ inputs.secrets }}
        BAWN_INPUT_SETTINGS: ${{ inputs.settings }}
        BAWN_INPUT_OPTIONS: ${{ inputs.options }}
        BAWN_INPUT_APPLY: ${{ inputs.apply }}
        BAWN_INPUT_STAGE: ${{ inputs.stage }}
        BAWN_INPUT_BAWN: ${{ inputs.bawn }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/run"'
