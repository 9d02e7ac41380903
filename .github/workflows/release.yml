name: Release

# A tag publishes. A run by hand only builds the tarball and tries it.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
      - name: The tag names the package's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(node -p "require('./package.json').version")"
      - run: npm test
      - run: node scripts/api-report.js --check
      - run: npm run release
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: |
            isometer-*.tgz
            test/package/consumer.js
          if-no-files-found: error

  try:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest, windows-latest]
        node: [20, 22, 24]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 10
    steps:
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
      - uses: actions/download-artifact@v4
        with:
          name: package
      - run: |
          echo '{ "type": "module" }' >package.json
          npm install ./isometer-*.tgz prom-client @opentelemetry/api
          test ! -e node_modules/isometer/build
          node test/package/consumer.js

  try-other-libcs:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
        libc: [glibc-2.28, musl]
        include:
          - libc: glibc-2.28
            image: almalinux:8
            setup: dnf module install -y nodejs:22
          - libc: musl
            image: node:22-alpine
            setup: apk add python3 make g++ linux-headers
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: package
      - env:
          IMAGE: ${{ matrix.image }}
          SETUP: ${{ matrix.setup }}
        run: |
          echo '{ "type": "module" }' >package.json
          docker run --rm --volume "$PWD:/app" --workdir /app "$IMAGE" sh -ec "
            $SETUP
            npm install ./isometer-*.tgz prom-client @opentelemetry/api
            node test/package/consumer.js"

  publish:
    if: github.ref_type == 'tag'
    needs: [try, try-other-libcs]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      id-token: write
    steps:
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/download-artifact@v4
        with:
          name: package
      - run: npm publish ./isometer-*.tgz --provenance --access public
