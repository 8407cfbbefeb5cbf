# The modules that users import, and then all that hold Go code.
PUBLIC  := .
MODULES := $(PUBLIC)

GOLANGCI_LINT ?= golangci-lint

# $(call each,modules,command) runs a command in each module, and stops at a failure.
each = @set -e; for m in $(1); do echo "$$m: $(2)"; (cd $$m && $(2)); done

.PHONY: test race lint generate tidy

test: ## Test every module that users import. Needs only Go.
	$(call each,$(PUBLIC),go test ./...)

race:
	$(call each,$(PUBLIC),go test -race ./...)

lint:
	$(call each,$(MODULES),go vet -tags contract ./... && $(GOLANGCI_LINT) run ./...)

generate:
	go generate ./...

tidy:
	$(call each,$(MODULES) tools,go mod tidy)
