# Builds, tests, measures and installs Pathlode. `make help` lists the targets.

CARGO ?= cargo
PREFIX ?= /usr/local
TARGET := $(or $(CARGO_TARGET_DIR),target)
FULL_BIN := $(or $(PATHLODE_BIN),$(abspath $(TARGET)/full))
export PATHLODE_BIN ?= $(abspath $(TARGET)/release)

AREAS := $(filter-out make_suites mutants,$(basename $(notdir $(wildcard benches/*.py))))
LINTERS := $(TARGET)/linters

.PHONY: build confine full help demo test test-slurm lint bench install dist packages
.NOTPARALLEL:

build: ## Build the commands into target/release
	$(CARGO) build --release --locked

confine: build
	$(CARGO) build --release --locked --example confine

full:
	$(CARGO) build --profile full --locked --bins --example confine

help: ## List the targets
	@sed -n 's/^\([a-z%-]*\):.*## /\1\t/p' Makefile | expand -t 12
	@echo "Benchmark areas: $(AREAS)"

demo: packages-demo confine ## Show the commands on jansson, gzip and cflow, in target/demo
	@PYTHONPATH=benches python3 scripts/demo.py

test: packages-test ## Run all tests
	@fixtures/programs.sh gzip-O0 gzip-O2 gzip-gcov cflow-O0 cflow-O2 cflow-gcov >/dev/null
	$(CARGO) test --locked --no-fail-fast

test-slurm: packages-slurm build ## Try the Slurm recipe on a cluster of one node; needs root
	scripts/slurm.sh "$(PATHLODE_BIN)"

lint: packages-lint $(LINTERS)/ready ## Check formatting, lints and types
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --all-targets -- -D warnings
	$(LINTERS)/bin/ruff format --check benches scripts
	$(LINTERS)/bin/ruff check benches scripts
	$(LINTERS)/bin/mypy
	shellcheck .ci/run $$(git ls-files '*.sh')

bench: $(AREAS:%=bench-%) ## Measure everything beside its peers

bench-%: benches/%.py packages-bench full ## Measure one area; CASE=NAME picks one case of it
	PATHLODE_BIN="$(FULL_BIN)" python3 $< $(CASE)

# Under sudo there is often no cargo, and then what `make` built is installed as it is.
install: $(if $(shell command -v $(CARGO)),build) ## Install under PREFIX, with man pages and completions
	scripts/install.sh "$(PATHLODE_BIN)" "$(DESTDIR)$(PREFIX:~/%=$(HOME)/%)"

dist: packages-dist full ## Make a .deb and a tarball in target/dist
	@scripts/dist.sh "$(FULL_BIN)" "$(TARGET)/dist"

packages: packages-test packages-lint packages-bench ## Install all system packages for development

packages-%:
	@scripts/packages.sh demo $*

$(LINTERS)/ready:
	python3 -m venv $(LINTERS)
	$(LINTERS)/bin/pip install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0
	touch $@
