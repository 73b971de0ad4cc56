GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/bin/golangci-lint-$(GOLANGCI_LINT_VERSION)
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
FUZZTIME ?= 1m
EACH_MODULE := scripts/each-module.sh

.PHONY: test test-newest lint tidy fuzz soak bench bench-gateway dist

# The race detector allocates, so the tests that count allocations run again without it.
test:
	scripts/install-redis.sh
	PENSTOCK_REQUIRE_REDIS=1 $(EACH_MODULE) go test -race -timeout 30m ./...
	$(EACH_MODULE) go test -run Allocat ./...

# go.mod names the oldest versions that work. This tries the newest.
test-newest:
	scripts/install-redis.sh
	PENSTOCK_REQUIRE_REDIS=1 $(EACH_MODULE) $(CURDIR)/scripts/test-newest.sh -timeout 30m ./...

lint: $(GOLANGCI_LINT)
	$(EACH_MODULE) go mod tidy -diff
	$(EACH_MODULE) go vet -tags soak,wrk ./...
	$(EACH_MODULE) $(GOLANGCI_LINT) run ./...

tidy:
	$(EACH_MODULE) go mod tidy

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@

fuzz:
	$(EACH_MODULE) $(CURDIR)/scripts/fuzz.sh $(FUZZTIME)

soak:
	scripts/install-redis.sh
	PENSTOCK_REQUIRE_REDIS=1 go test -tags soak -count 1 -v -timeout 0 ./cmd/penstock/internal/soak

bench:
	scripts/install-redis.sh
	cd benchmarks && go run ./report -chart ../docs/speed.svg

# This needs wrk, nginx, traefik and caddy on the PATH.
bench-gateway:
	go test -tags wrk -run '^$$' -bench Wrk ./cmd/penstock/internal/gateway

dist:
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; \
		echo "dist/$$os-$$arch"; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath \
			-ldflags '-s -w -X main.version=$(VERSION)' -o dist/$$os-$$arch/ ./cmd/penstock; \
	done
