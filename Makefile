# Programs that the tests need and the machine lacks are fetched into .tools.
TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(PATH)

.PHONY: build tools test lint conformance chaos bench dist

build:
	CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o bin/ ./cmd/...

tools:
	@scripts/test-tools.sh

test: tools
	COUNTERSIGN_REQUIRE_TOOLS=1 go test -race -timeout 12m -parallel 6 ./...

lint:
	@scripts/test-tools.sh lint
	golangci-lint run ./...
	go vet ./...

conformance: tools
	adapters/mcp/conformance/run.sh

# For example: make chaos ARGS='-turns 20000 -faults 300'
chaos: tools
	go build -o bin/ ./cmd/countersign ./cmd/chaos
	bin/chaos $(ARGS)

# For example: make bench ARGS='-only cpu,latency' PEER='node /path/to/bot.mjs'
bench: tools build
	bin/bench $(ARGS) -- bin/countersign serve $(if $(PEER),-- $(PEER))

dist:
	scripts/dist.sh
