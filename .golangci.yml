version: "2"
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - nilerr
    - noctx
    - revive
    - rowserrcheck
    - sqlclosecheck
    - testifylint
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        # TestGenericCodeNamesNoKind looks for kinds' names in the same packages.
        generic:
          list-mode: lax
          files:
            - "**/internal/access/*.go"
            - "**/internal/admission/*.go"
            - "**/internal/api/*.go"
            - "**/internal/hosting/*.go"
            - "**/internal/hosts/*.go"
            - "**/internal/manifest/*.go"
            - "**/internal/metrics/*.go"
            - "**/internal/preview/*.go"
            - "**/internal/reconcile/*.go"
            - "**/internal/registry/*.go"
            - "**/internal/resource/*.go"
            - "**/internal/schema/*.go"
            - "**/internal/server/*.go"
            - "**/internal/service/*.go"
            - "**/internal/service/addon/*.go"
            - "**/internal/store/*.go"
            - "**/internal/view/*.go"
            - "!$test"
          deny:
            - pkg: airlift.example/airlift/internal/kinds
              desc: generic code knows a kind only through its registry.Descriptor
        planner:
          list-mode: strict
          files:
            - "**/internal/kinds/etcd/plan/*.go"
            - "!$test"
          allow:
            - airlift.example/airlift/internal/condition$
            - cmp$
            - errors$
            - fmt$
            - iter$
            - maps$
            - math$
            - slices$
            - strconv$
            - strings$
            - sync$
            - time$
    lll: {line-length: 120, tab-width: 1}
    testifylint:
      # A test that checks several things should report them all.
      disable: [require-error]
  exclusions:
    # Unchecked Close of a read-only file, and unchecked Fprint.
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports, golines]
  settings:
    golines: {max-len: 120, tab-len: 1}
    goimports:
      local-prefixes: [airlift.example/airlift]
