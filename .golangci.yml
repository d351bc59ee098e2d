version: "2"
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable: [bodyclose, errorlint, gocritic, misspell, nilerr, noctx, revive, rowserrcheck, sqlclosecheck, testifylint, unconvert, unparam]
  settings:
    testifylint:
      # A test that checks several things should report them all.
      disable: [require-error]
  exclusions:
    # Unchecked Close of a read-only file, and unchecked Fprint.
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [airlift.example/airlift]
