# The modules that users import, and then all that hold Go code.
PUBLIC  := . sursaotel sursariver sursasql
MODULES := $(PUBLIC) bench interop tools

# The latest release. CHANGELOG.md must name each incompatible change since then.
APIDIFF_BASE ?= 088d396323fb39b1854d2fc718a1cde2ff331454

GOLANGCI_LINT ?= golangci-lint

comma := ,

# $(call each,modules,command) runs a command in each module, and stops at a failure.
each = @set -e; for m in $(1); do echo "$$m: $(2)"; (cd $$m && $(2)); done

.PHONY: test test-long race contract interop gateways simulate fuzz bench lint generate tidy apidiff install-check

# Many tests wait on a real clock, so more packages run at once than a small machine has cores.
# The root module's tests keep the cores busy, so they run first, and then the other modules' together.
test: ## Test every module that users import. Needs only Go.
	go test -p 6 ./...
	@$(MAKE) --no-print-directory -j $(addprefix test-in-,$(filter-out .,$(PUBLIC)))
	@[ -n "$$DATABASE_URL" ] || echo "Left out: the PostgreSQL tests. Set DATABASE_URL, or run .ci/with-postgres make test."

test-in-%:
	go test -C $* -p 6 ./...

test-long: ## Test the outbox, the journal and the mirror at full size, with workers that are killed and frozen. Takes minutes.
	cd sursariver && OUTBOX_LONG=1 go test -count=1 ./...
	cd sursasql && SURSA_LONG=1 go test -count=1 ./...

race:
	$(call each,$(PUBLIC),go test -race ./...)

contract: tools/node_modules ## Check every typed method against gen/openapi.yaml, with Prism. Needs Node.
	go test -count=1 -tags contract ./gen

# The tests run moto (a mock of AWS), Consul and Gitea from .cache. To use your own, set MOTO_SERVER, CONSUL or GITEA to its absolute path.
MOTO           := .cache/moto
MOTO_VERSION   := 5.1.22
CONSUL_VERSION := 1.7.3
GITEA_VERSION  := 1.25.5
INTEROP_SERVERS := $(if $(MOTO_SERVER),,$(MOTO)/bin/moto_server) $(if $(CONSUL),,.cache/consul/bin/consul) $(if $(GITEA),,.cache/gitea/bin/gitea)
interop: $(foreach s,express nest stripe workos,interop/$(s)/node_modules) $(INTEROP_SERVERS) ## Count what servers that others wrote have stored, under faults. Needs Node, git and micromamba.
	cd interop && go test -count=1 -v ./...

$(MOTO)/bin/moto_server:
	rm -rf $(MOTO)
	if command -v micromamba >/dev/null; then \
		micromamba create -y -q -p "$(CURDIR)/$(MOTO)" -c conda-forge moto=$(MOTO_VERSION) flask flask-cors python=3.12; \
	else \
		python3 -m venv $(MOTO) && $(MOTO)/bin/pip install -q 'moto[server]==$(MOTO_VERSION)'; \
	fi

# $(call conda,name,version) installs a program that needs nothing else from conda-forge.
define conda
@command -v micromamba >/dev/null || { echo "Install micromamba, or set CONSUL and GITEA to the absolute paths of your own." >&2; exit 1; }
rm -rf .cache/$(1)
micromamba create -y -q --no-deps -p "$(CURDIR)/.cache/$(1)" -c conda-forge $(1)=$(2)
endef

.cache/consul/bin/consul:
	$(call conda,consul,$(CONSUL_VERSION))

.cache/gitea/bin/gitea:
	$(call conda,gitea,$(GITEA_VERSION))

gateways: ## Count duplicates and false outcomes behind real proxies. Needs nginx, HAProxy, Caddy, Squid and Varnish.
	cd interop && go test -count=1 -v -parallel 4 -tags gateways ./gateways

CALLS ?= 1000000
SEED  ?= 1
simulate: ## Check the promise against the servers' ledgers. A million calls take minutes.
	go test -count=1 -timeout=0 -v ./internal/simulation -calls=$(CALLS) -seed=$(SEED)
	go test -count=1 -timeout=0 -v ./internal/sequences -length=4

FUZZTIME ?= 30s
fuzz: ## Fuzz each parser. `make test` runs only the seeds.
	@set -e; for f in $$(go test -list '^Fuzz' . | grep '^Fuzz'); do go test -run '^$$' -fuzz "^$$f$$" -fuzztime $(FUZZTIME) .; done

bench: ## Compare this SDK with its peers, and time a stream. Starts a PostgreSQL of its own, and takes minutes.
	cd bench && POSTGRES_FSYNC=on ../.ci/with-postgres go run .
	go test -run '^$$' -bench Stream .
	go test -run '^$$' -bench Upload .
	go test -run '^$$' -bench Turn ./internal/pace
	cd sursariver && go test -run '^$$' -bench Delivery .

%/node_modules: %/package-lock.json
	cd $* && npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

apidiff: ## Fail on an incompatible change to a public package that CHANGELOG.md does not name.
	tools/apidiff $(APIDIFF_BASE) $(PUBLIC)

install-check: ## Install the commit at HEAD as a user would.
	tools/install-check

lint:
	$(call each,$(MODULES),go vet -tags contract$(comma)gateways ./... && $(GOLANGCI_LINT) run ./...)

generate:
	$(call each,. interop,go generate ./...)

tidy:
	$(call each,$(MODULES),go mod tidy)
