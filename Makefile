# `make help` lists the targets. Files under hack/ add more.

.DEFAULT_GOAL := help

# $(call tool,NAME) is the path of helm, kubectl, kustomize, prometheus or golangci-lint, installed on first use.
tool = "$$(go run -C $(CURDIR)/e2e ./cmd/tool $(1))"

MODULES = . $(patsubst %/go.mod,%,$(wildcard e2e/go.mod examples/*/go.mod hack/*/go.mod))

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# gRPC's debug pages use templates, which make the linker keep every method of every type.
.PHONY: build
build: ## Build bin/reseat
	CGO_ENABLED=0 go build -tags=grpcnotrace -o bin/reseat ./cmd/reseat

.PHONY: demo
demo: bin/demo ## Play a power cut on a real control plane, and watch reseat recover from it
	@cd e2e && exec ../bin/demo

.PHONY: cluster
cluster: bin/demo ## Leave the demo's cluster running, to try kubectl and reseat by hand
	@cd e2e && exec ../bin/demo -by-hand

.PHONY: bin/demo
bin/demo:
	@echo "Building the demo. The first time, that takes a few minutes."
	@go build -C e2e -o ../bin/demo ./cmd/demo

.PHONY: lint
lint: ## Check the code of every module, the direction of imports, and make compat
	@set -e; lint=$(call tool,golangci-lint); for module in $(MODULES); do echo "Linting $$module"; (cd $$module && "$$lint" run ./...); done
	go vet ./...

.PHONY: generate
generate: ## Refresh the policy schema, and write an example for each strategy that has none
	go test -count=1 ./internal/policy -run 'TestTheSchemaIsInStepWithTheCode|TestTheExamples' -update

.PHONY: tidy
tidy: ## Tidy every module; the example's requirements follow the product's
	@set -e; for module in $(MODULES); do go mod tidy -C $$module; done

.PHONY: test
test: ## Run the unit tests, then the scenarios
	@$(MAKE) --no-print-directory test-unit
	@$(MAKE) --no-print-directory test-e2e

# make lint vets the code. Under -race, go test would vet every dependency a second time.
.PHONY: test-unit
test-unit: ## Run the unit tests with the race detector
	go test -race -vet=off ./...

# Go's test cache can't tell when the binary under test has changed, hence -count=1.
.PHONY: test-e2e
test-e2e: ## Run the scenarios on a real control plane; RUN=regexp picks some, and shows what they measured
	go test -C e2e -count=1 -p=1 -timeout=30m $(if $(RUN),-v -run '$(RUN)') ./...

-include hack/*.mk
