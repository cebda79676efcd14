version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errname
    - errorlint
    - gocritic
    - gosec
    - intrange
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [require-error, go-require]
    gosec:
      # Conversions are bounded by validation, and paths and URLs come from the operator.
      excludes: [G104, G115, G304, G703, G704]
    depguard:
      rules:
        platform:
          files: ["${base-path}/platform/**"]
          deny:
            - {pkg: forum.bot/forum/gate, desc: cmd hands the gate over}
            - {pkg: forum.bot/forum/board, desc: the board stands alone}
        gate:
          files: ["${base-path}/gate/**"]
          deny:
            - {pkg: forum.bot/forum/platform, desc: the data plane does not know the control plane}
            - {pkg: forum.bot/forum/billing, desc: the data plane does not know payments}
            - {pkg: forum.bot/forum/board, desc: cmd hands the board over}
        ledger:
          files: ["${base-path}/ledger/**"]
          deny:
            - {pkg: forum.bot/forum/platform, desc: this part imports only internal}
            - {pkg: forum.bot/forum/gate, desc: this part imports only internal}
            - {pkg: forum.bot/forum/board, desc: this part imports only internal}
            - {pkg: forum.bot/forum/billing, desc: this part imports only internal}
            - {pkg: forum.bot/forum/contracts_vendor, desc: this part imports only internal}
        billing:
          files: ["${base-path}/billing/**"]
          deny:
            - {pkg: forum.bot/forum/platform, desc: this part imports only internal}
            - {pkg: forum.bot/forum/gate, desc: this part imports only internal}
            - {pkg: forum.bot/forum/board, desc: this part imports only internal}
            - {pkg: forum.bot/forum/ledger, desc: this part imports only internal}
            - {pkg: forum.bot/forum/contracts_vendor, desc: this part imports only internal}
        board:
          files: ["${base-path}/board/**"]
          deny:
            - {pkg: forum.bot/forum/platform, desc: this part imports only internal}
            - {pkg: forum.bot/forum/gate, desc: this part imports only internal}
            - {pkg: forum.bot/forum/billing, desc: this part imports only internal}
            - {pkg: forum.bot/forum/ledger, desc: this part imports only internal}
            - {pkg: forum.bot/forum/contracts_vendor, desc: this part imports only internal}
        shared:
          files: ["${base-path}/internal/**", "${base-path}/contracts_vendor/**", "${base-path}/migrations/**"]
          deny:
            - {pkg: forum.bot/forum/platform, desc: shared code knows no part}
            - {pkg: forum.bot/forum/gate, desc: shared code knows no part}
            - {pkg: forum.bot/forum/board, desc: shared code knows no part}
            - {pkg: forum.bot/forum/billing, desc: shared code knows no part}
            - {pkg: forum.bot/forum/ledger, desc: shared code knows no part}
        stripe:
          files: ["$all", "!${base-path}/billing/**"]
          deny:
            - {pkg: github.com/stripe/stripe-go, desc: only the Billing Bridge knows Stripe}
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [gosec]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [forum.bot/forum]

run:
  build-tags: [browser, docs, faults, stripemock]
  allow-parallel-runners: true
