name: Official images

on:
  workflow_dispatch:
    inputs:
      doris:
        description: The Doris release
        default: 4.1.5
  schedule:
    - cron: "17 3 * * 1"

permissions:
  contents: read

jobs:
  doris:
    name: ${{ matrix.check }}
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        check: [conformance, smoke, crash-recovery, network-faults, node-scaling]
    env:
      CHECK: ${{ matrix.check }}
      DORIS: ${{ inputs.doris || '4.1.5' }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: Make room for the images, and set the kernel as Doris asks
        run: |
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet
          sudo sysctl -w vm.max_map_count=2000000
          sudo swapoff -a

      - name: Build cdcbench
        run: |
          rustup toolchain install 1.100 --profile minimal
          cargo +1.100 install --locked --path harness

      - name: Choose the images
        # Three FEs and five BEs must share the runner's 16 GB.
        run: |
          cat > containers.yaml << SETTINGS
          frontend: {image: "apache/doris:fe-$DORIS", memory: 2GiB}
          backend: {image: "apache/doris:be-$DORIS", memory: 3GiB}
          SETTINGS
          cdcbench doctor --env containers:containers.yaml

      - name: Run the conformance cases
        if: matrix.check == 'conformance'
        run: cdcbench doctor --conformance --env containers:containers.yaml

      - name: Run the scenario
        if: matrix.check != 'conformance'
        run: cdcbench run "$CHECK" --env containers:containers.yaml --source mariadb,mysql,postgres --scale 0.5 --out results

      - name: Show the summary
        if: always() && hashFiles('results/summary.md') != ''
        run: cat results/summary.md >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the results and logs
        if: always() && matrix.check != 'conformance'
        uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.check }}
          path: results
