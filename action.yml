name: gilstress
description: Search the schedules of a Python program or a pytest suite for races, and keep a replay of each failure.
inputs:
  command:
    description: What to search, such as `pytest tests` or `gilstress test_pool.py`. Quotes group words; no shell reads it.
    required: true
  time:
    description: Seconds for this shard's search.
    default: "600"
  shard:
    description: This machine's share, as I/N.
    default: 1/1
  python:
    description: The interpreter that has your package. gilstress is built and installed there, unless it is there already.
    default: python3
  working-directory:
    description: The folder in which the command runs.
    default: .
outputs:
  status:
    description: The exit status of the command.
    value: ${{ steps.search.outputs.status }}
  folder:
    description: The folder with result.json, the replays and the reports.
    value: ${{ steps.prepare.outputs.out }}

# Inputs reach the scripts only as variables, so that no shell reads their text.
runs:
  using: composite
  steps:
    - name: Check the inputs, and install gilstress
      id: prepare
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_INPUTS: ${{ toJSON(inputs) }}
        ACTION_MATRIX: ${{ toJSON(matrix) }}
        ACTION_PYTHON: ${{ inputs.python }}
      run: exec "$ACTION_PYTHON" -B "$GITHUB_ACTION_PATH/action" prepare
    - name: Restore what earlier searches have learnt
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.prepare.outputs.state }}
        key: ${{ steps.prepare.outputs.name }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.prepare.outputs.name }}-
    - name: Search
      id: search
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_INPUTS: ${{ toJSON(inputs) }}
        ACTION_MATRIX: ${{ toJSON(matrix) }}
        ACTION_PYTHON: ${{ inputs.python }}
      run: exec "$ACTION_PYTHON" -B "$GITHUB_ACTION_PATH/action" search
    - name: Save what this search has learnt
      if: always() && steps.search.outputs.status != ''
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.prepare.outputs.state }}
        key: ${{ steps.prepare.outputs.name }}-${{ github.run_id }}-${{ github.run_attempt }}
    - name: Upload the replays
      if: always() && steps.prepare.outputs.out != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.prepare.outputs.name }}
        path: ${{ steps.prepare.outputs.out }}
        if-no-files-found: ignore
        overwrite: true
