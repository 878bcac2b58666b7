# A tag such as v0.2.0 makes a draft release, with the binary, the image and the Spring Boot starter.
name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  binary:
    runs-on: ubuntu-24.04
    # The oldest C library that the binary runs on is the one that it is built with.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y --no-install-recommends libsasl2-dev
      - run: scripts/release "$GITHUB_REF_NAME" binary
      - uses: actions/upload-artifact@v4
        with: {name: binary, path: target/dist}

  image:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: scripts/release "$GITHUB_REF_NAME" image
      - uses: actions/upload-artifact@v4
        with: {name: image, path: target/dist}

  starter:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: 17}
      - run: scripts/release "$GITHUB_REF_NAME" starter
      - uses: actions/upload-artifact@v4
        with: {name: starter, path: target/dist}

  publish:
    needs: [binary, image, starter]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: {merge-multiple: true}
      - run: sha256sum restante-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes 'See CHANGELOG.md.' restante-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
