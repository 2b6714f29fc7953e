version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gosec
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - sloglint
    - sqlclosecheck
    - unconvert
    - usetesting
  settings:
    depguard:
      rules:
        agent:
          files: ["**/agent/**", "!$test"]
          deny:
            - {pkg: github.com/countersign/countersign/bot, desc: the agent knows no platform or store}
            - {pkg: github.com/countersign/countersign/adapters, desc: the agent knows no wire format}
        bot:
          files: ["**/bot/**", "!$test"]
          deny:
            - {pkg: github.com/countersign/countersign/adapters, desc: adapters import the bot}
            - {pkg: github.com/slack-go, desc: belongs in adapters}
            - {pkg: github.com/bwmarrin, desc: belongs in adapters}
    exhaustive: {default-signifies-exhaustive: true}
    nolintlint: {require-explanation: true, require-specific: true}
    revive:
      rules:
        - name: context-as-argument
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: var-naming
    sloglint: {no-global: all, key-naming-case: snake}
  exclusions:
    presets: [common-false-positives, std-error-handling]
    rules:
      - {path: _test\.go, linters: [gosec, noctx]}
formatters:
  enable: [gofumpt, goimports]
