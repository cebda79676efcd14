GOLANGCI_LINT ?= golangci-lint

.PHONY: build run test test-race test-browser test-stripe lint

# The commit id goes into the binary, and from there into the ledger.
build:
	CGO_ENABLED=0 go build -buildvcs=auto -o bin/forumd ./cmd/forumd

run: build
	exec bin/forumd dev

test:
	go test ./...

test-race:
	go test -race ./...

# Needs chromium on PATH.
test-browser:
	go test -tags browser -run Browser ./e2e

# Needs stripe-mock on PATH.
test-stripe:
	go test -tags stripemock -run StripeMock ./billing

lint:
	go vet -tags browser,faults,stripemock ./...
	$(GOLANGCI_LINT) run
