version: "2"

run:
  build-tags: [interop, connectors, tpcds, bench]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [tarn/]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocognit
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usetesting
  exclusions:
    presets: [std-error-handling]
    rules:
      # These make the commits, or write commits of Tarn's own, which no caller asked for.
      - linters: [forbidigo]
        path: _test\.go|/(formats|engine|core/tables|core/late|features/compat)/
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(delta\.Snapshot|write\.Writer)\.Commit$
          msg: commit through tables.Service
    gocognit:
      min-complexity: 35
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down the list of layers in docs/architecture.md.
    depguard:
      rules:
        json:
          files: ["!**/internal/formats/delta/**"]
          deny: [{ pkg: github.com/goccy/go-json, desc: "it is only for the log, where its speed shows; use encoding/json" }]
        ground:
          files: ["**/internal/ground/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: tarn/ }]
          allow: [tarn/internal/ground]
        formats:
          files: ["**/internal/formats/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: tarn/ }]
          allow: [tarn/internal/ground, tarn/internal/formats]
        engine:
          files: ["**/internal/engine/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: tarn/ }]
          allow: [tarn/internal/ground, tarn/internal/formats, tarn/internal/engine]
        core:
          files: ["**/internal/core/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: tarn/ }]
          allow: [tarn/internal/ground, tarn/internal/formats, tarn/internal/engine, tarn/internal/core]
        features:
          files: ["**/internal/features/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: tarn/ }]
          allow: [tarn/internal/ground, tarn/internal/formats, tarn/internal/engine, tarn/internal/core, tarn/internal/features]
        lake:
          files: ["**/internal/lake/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: tarn/ }]
          allow: [tarn/internal/ground, tarn/internal/formats, tarn/internal/engine, tarn/internal/core, tarn/internal/features, tarn/internal/lake]
        sql:
          files: ["**/internal/sql/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: tarn/ }]
          allow: [tarn/internal/ground, tarn/internal/formats, tarn/internal/engine, tarn/internal/core, tarn/internal/features, tarn/internal/lake, tarn/internal/sql]
