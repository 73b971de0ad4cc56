GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/bin/golangci-lint-$(GOLANGCI_LINT_VERSION)
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
FUZZTIME ?= 1m

.PHONY: test lint fuzz soak bench dist

test:
	scripts/install-redis.sh
	PENSTOCK_REQUIRE_REDIS=1 go test -race -timeout 30m ./...
	go test -run Allocat ./adapters/... # the race detector allocates, so it skips these

lint: $(GOLANGCI_LINT)
	go vet -tags soak,wrk ./...
	$(GOLANGCI_LINT) run ./...
	cd benchmarks && go vet ./... && $(GOLANGCI_LINT) run ./...

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@

fuzz:
	@set -e; for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$package; \
		done; \
	done

soak:
	scripts/install-redis.sh
	PENSTOCK_REQUIRE_REDIS=1 go test -tags soak -count 1 -v -timeout 0 ./cmd/penstock/internal/soak

bench:
	scripts/install-redis.sh
	cd benchmarks && go run ./report -chart ../docs/speed.svg

dist:
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; \
		echo "dist/$$os-$$arch"; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath \
			-ldflags '-s -w -X main.version=$(VERSION)' -o dist/$$os-$$arch/ ./cmd/penstock; \
	done
