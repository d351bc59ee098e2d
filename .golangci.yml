version: "2"
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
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
            - "**/internal/cli/*.go"
            - "**/internal/client/*.go"
            - "**/internal/console/*.go"
            - "**/internal/console/form/*.go"
            - "**/internal/hosting/*.go"
            - "**/internal/hosts/*.go"
            - "**/internal/kc/*.go"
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
        # A daemon can run the client commands for a remote caller, and must not lend it its own files or network.
        client-commands:
          list-mode: lax
          files:
            - "**/internal/cli/*.go"
            - "**/internal/cli/*/*.go"
            - "**/internal/client/*.go"
            - "**/internal/inventory/*.go"
            - "**/internal/inventory/*/*.go"
            - "**/internal/kc/*.go"
            - "**/internal/manifest/*.go"
            - "**/internal/view/*.go"
            - "!$test"
          deny:
            - {pkg: os, desc: use the cli.Env}
            - {pkg: io/ioutil, desc: use the cli.Env}
            - {pkg: log, desc: use the cli.Env}
            - {pkg: net$, desc: use the cli.Env}
            - {pkg: syscall, desc: use the cli.Env}
            - {pkg: golang.org/x/sys, desc: use the cli.Env}
            - {pkg: golang.org/x/term, desc: use the cli.Env}
            - {pkg: airlift.example/airlift/internal/atomicfile, desc: use the cli.Env}
            - {pkg: airlift.example/airlift/internal/bundlebuild, desc: only the main program builds bundles}
            - {pkg: airlift.example/airlift/internal/daemon, desc: the daemon must be able to import this package}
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
    forbidigo:
      # What the client commands' permitted imports would still let them reach of the process.
      forbid:
        - pattern: ^(fmt\.(Print|Scan).*|print|println|cobra\.CheckErr)$
          msg: use the streams of the cli.Env
        - pattern: ^filepath\.(Abs|EvalSymlinks|Glob|Walk|WalkDir)$
          msg: use the files of the cli.Env
        - pattern: ^http\.(Get|Head|Post|PostForm|DefaultClient|DefaultTransport|Transport|Dir)$
          msg: use the transport of the cli.Env
    lll: {line-length: 120, tab-width: 1}
    testifylint:
      # A test that checks several things should report them all.
      disable: [require-error]
  exclusions:
    # Unchecked Close of a read-only file, and unchecked Fprint.
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(cli|client|kc|manifest|view)/
formatters:
  enable: [gofmt, goimports, golines]
  settings:
    golines: {max-len: 120, tab-len: 1}
    goimports:
      local-prefixes: [airlift.example/airlift]
