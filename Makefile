SHELL := bash
.DEFAULT_GOAL := help
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

export PATH := $(CURDIR)/.tools/env/bin:$(CURDIR)/node_modules/.bin:$(PATH):/usr/sbin:/sbin
# Cloud SDKs would otherwise look for a metadata server.
export METADATA_SERVER_DETECTION := none
export AWS_EC2_METADATA_DISABLED := true
export GCE_METADATA_HOST := 127.0.0.1:1

BUILDER ?= hack/buildah
BASE_IMAGE ?= docker.io/library/node:24.24.0-slim
TAG ?= $(shell sed -n 's/^  "version": "\(.*\)",$$/\1/p' package.json)
IMAGE := ebbtide:$(TAG)

.PHONY: help demo up down shell check test test-unit test-integration test-e2e test-upgrade bench chaos format generate \
	build image push release manifests lint root tools emulator brokers prometheus apps sandbox-tools

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-17s %s\n", $$1, $$2 }' Makefile

demo: root sandbox-tools ## Watch a source, a web app and three tiers sleep and wake on a real cluster
	@node hack/sandbox/main.ts run node hack/demo.ts

up: root sandbox-tools ## Start a sandbox to play in, or deploy the current code to it
	@node hack/sandbox/main.ts up

down: root tools ## Stop the sandbox
	@node hack/sandbox/main.ts down

shell: root ## Open a shell in the sandbox, with kubectl, helm and curl
	@hack/in-sandbox bash

check: lint test-unit ## The quick loop: format, lint, types, generated code, unit tests

test: lint brokers prometheus apps sandbox-tools ## Everything: check, integration tests, end-to-end tests
	@node hack/test.ts unit integration e2e

test-unit: tools ## Unit tests; FILES=… and GREP=… pick some, here and below
	@node hack/test.ts unit

test-integration: brokers prometheus ## Tests on a real API server, real brokers and emulators
	@node hack/test.ts integration

test-e2e: brokers prometheus apps sandbox-tools ## Tests of the installed chart, with real pods
	@node hack/test.ts e2e

test-upgrade: export RELEASE_DIR := $(CURDIR)/.tools/released
test-upgrade: root brokers sandbox-tools ## Upgrade from the release, or the commit FROM, under load
	@rm -rf $(RELEASE_DIR) && mkdir $(RELEASE_DIR) && ln -s $(CURDIR)/node_modules $(RELEASE_DIR)
	git archive $(or $(FROM),fbcf760) | tar --extract --directory $(RELEASE_DIR)
	cd $(RELEASE_DIR) && node hack/build.ts
	@FILES=test/integration/package/install.test.ts GREP='npm pack.*tutorial' node hack/test.ts integration
	@node hack/sandbox/main.ts run mocha --exit --bail --timeout=300s test/upgrade

bench: brokers sandbox-tools build ## Run the benchmarks; ONLY=wake picks one
	@node hack/bench/main.ts $(ONLY)

chaos: root brokers sandbox-tools ## Break everything under load, and account for it; SEEDS='1 2' picks the runs
	@node hack/sandbox/main.ts run node hack/chaos/main.ts $(SEEDS)

format: tools ## Format every file
	prettier --write --cache --log-level warn .

generate: tools ## Regenerate the code made from CRDs, and the report of the public surface
	node hack/generate.ts

build: tools ## Build the library and the command into dist/
	node hack/build.ts

image: build ## Build the image; takes BUILDER, BASE_IMAGE and TAG
	$(BUILDER) build --file Containerfile --build-arg BASE_IMAGE=$(BASE_IMAGE) --tag $(IMAGE) .

push: ## Build the image and publish it as REGISTRY/ebbtide:TAG
	@test -n '$(REGISTRY)' || { echo 'Name a registry: make push REGISTRY=registry.example.com/team' >&2; exit 1; }
	@$(MAKE) image
	$(BUILDER) tag $(IMAGE) $(REGISTRY)/$(IMAGE)
	$(BUILDER) push $(PUSH_FLAGS) $(REGISTRY)/$(IMAGE)

release: export BUILDER := $(BUILDER)
release: export BASE_IMAGE := $(BASE_IMAGE)
release: tools ## Publish the image and the chart to REGISTRY, and fill dist/release; takes PLATFORMS, and what image and manifests take
	@node hack/release/main.ts publish dist/release

manifests: tools ## Write the chart, packaged and as plain YAML, to dist/release; takes REGISTRY, TAG, NAMESPACE, VALUES
	@node hack/release/main.ts manifests dist/release

lint: tools
	prettier --check --cache --log-level warn .
	oxlint --type-aware
	node hack/circles.ts
	tsc
	node hack/generate.ts --check

root:
	@((EUID == 0)) || { echo 'The sandbox runs real pods, which needs root: sudo env "PATH=$$PATH" make $(MAKECMDGOALS)' >&2; exit 1; }

tools:
	@hack/tools.sh base

emulator: tools
	@hack/tools.sh emulator

brokers: emulator
	@hack/tools.sh brokers

prometheus: tools
	@hack/tools.sh prometheus

apps: tools
	@hack/tools.sh apps

sandbox-tools: emulator
	@hack/tools.sh redis node
