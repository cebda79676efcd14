GOLANGCI_LINT ?= golangci-lint
FUZZTIME ?= 1m
PREFIX ?= /usr/local
PACKAGES ?= ./...
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

# The commit id goes into the binary, and from there into the ledger.
BUILD = CGO_ENABLED=0 go build -buildvcs=auto -trimpath

.PHONY: build openapi install dist run bench test test-race fuzz test-faults test-shards test-citus test-browser test-docs test-stripe test-sdks test-mcp lint

build:
	$(BUILD) -o bin/forumd ./cmd/forumd

# Rewrites each OpenAPI document that is made from declared operations.
openapi:
	UPDATE_OPENAPI=1 go test -count 1 -run OpenAPIFileIsCurrent ./platform/api ./gate

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/forumd "$(DESTDIR)$(PREFIX)/bin/forumd"

dist:
	rm -rf dist
	for platform in $(PLATFORMS); do \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(BUILD) -ldflags=-s -o dist/forumd-$$platform ./cmd/forumd || exit; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) forumd-* >SHA256SUMS

run: build
	exec bin/forumd dev

bench: build
	go run ./bench $(BENCH)

# Go's test cache does not know that the end-to-end tests build forumd.
# Its packages are compiled first, or those tests and go test would each compile them at once.
test:
	go list -export ./cmd/forumd >/dev/null
	go test -count 1 $(PACKAGES)

test-race:
	go list -export -race ./cmd/forumd >/dev/null
	go test -count 1 -race $(PACKAGES)

# Go fuzzes one target at a time. Each is found by its name, so that none is left out.
# By default, shrinking one new input may take a whole minute.
fuzz:
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | sort | while IFS=': ' read -r file _ target; do \
		go test -run '^$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 100x -fuzz "^$$target\$$" "$${file%/*}" || exit; \
	done

# Needs pgbouncer, caddy, nginx, mailpit, and git with this repository's history.
test-faults:
	go test -tags faults -count 1 -v -run '^Test(Fault|Package|Upgrade)' ./e2e

# The parts that touch the ledger, with that in four shards.
SHARDED = ./ledger ./gate ./billing ./platform ./platform/admin
test-shards:
	TEST_LEDGER=shards go test -count 1 $(SHARDED)
	TEST_LEDGER=shards go test -count 1 -run 'KillUnderLoad|CutCommits' ./e2e

# The same on a coordinator and two workers. Needs Citus in the PostgreSQL that pg_config names.
test-citus:
	TEST_LEDGER=citus go test -count 1 -p 1 -timeout 30m $(SHARDED)
	TEST_LEDGER=citus go test -count 1 -tags citus,faults -run 'KillUnderLoad|CutCommits|Citus' ./e2e

# Needs chromium and caddy on PATH.
test-browser:
	go test -tags browser,faults -count 1 -run Browser ./e2e

# Needs bash and curl.
test-docs:
	go test -tags docs -count 1 -run Docs ./e2e

# Needs stripe-mock on PATH.
test-stripe:
	go test -tags stripemock -run StripeMock ./billing

# The official SDKs take minutes to compile, so make test leaves them out. Needs node and npm.
test-sdks:
	go test -tags npm,sdks -count 1 -run SDK ./e2e

# Needs chromium, node and npm, which installs the official client and a server.
test-mcp:
	go test -tags browser,npm -count 1 -run OfficialClient ./e2e

lint:
	go vet -tags browser,citus,docs,faults,npm,sdks,stripemock ./...
	$(GOLANGCI_LINT) run
