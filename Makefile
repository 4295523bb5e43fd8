TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
CACHE := $(or $(TREADLE_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/treadle-dev)
SCRIPTS := tests/scripts
LINTERS := $(CACHE)/lint
MOCK := --manifest-path $(SCRIPTS)/dist/mock/Cargo.toml
# Says which binary to test: TREADLE_BIN if it is set, else the build of that profile.
binary = TREADLE_BIN="$(or $(TREADLE_BIN),$(TARGET)/$1/treadle)"

.PHONY: schemas tour build debug demo test lint live interop

build:
	cargo build --release --locked

debug:
	cargo build --locked

demo: $(if $(TREADLE_BIN),,build)
	$(call binary,release) sh fixtures/demo/run.sh

test:
	cargo test --locked

schemas:
	TREADLE_WRITE_SCHEMAS=1 cargo test --locked --lib schema_is_current

tour:
	TREADLE_WRITE_TOUR=1 cargo test --locked --test it the_tour_lists

live: $(if $(TREADLE_BIN),,debug)
	$(call binary,debug) python3 $(SCRIPTS)/live/run.py $(SCENARIOS)

interop: $(if $(TREADLE_BIN),,debug)
	$(call binary,debug) python3 $(SCRIPTS)/interop/run.py $(SUITES)

.PHONY: bench budgets

bench: $(if $(TREADLE_BIN),,build)
	@$(call binary,release) PYTHONPATH=$(SCRIPTS) python3 $(SCRIPTS)/bench/run.py $(ROWS)

budgets: $(if $(TREADLE_BIN),,build)
	@$(call binary,release) PYTHONPATH=$(SCRIPTS) python3 $(SCRIPTS)/bench/gate.py

.PHONY: fuzz soak

# Seconds of processor time for each parser.
fuzz: export TREADLE_FUZZ ?= 12
fuzz:
	cargo test --locked --lib ::fuzz_ -- --show-output

soak: $(if $(TREADLE_BIN),,build)
	@$(call binary,release) PYTHONPATH=$(SCRIPTS):$(SCRIPTS)/bench python3 $(SCRIPTS)/soak/run.py $(CHECKS)

.PHONY: eval dist dist-check static-budgets

eval: $(if $(TREADLE_BIN),,debug)
	$(call binary,debug) python3 $(SCRIPTS)/eval/run.py $(FLAGS)

dist:
	python3 $(SCRIPTS)/dist/pack.py $(ARCHITECTURES)

static-budgets:
	python3 $(SCRIPTS)/dist/sizes.py

dist-check:
	python3 $(SCRIPTS)/dist/check.py $(CHECKS)

lint: $(LINTERS)/installed
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	cargo fmt --check $(MOCK)
	cargo clippy --locked --examples $(MOCK) --target-dir $(TARGET) -- -D warnings
	$(LINTERS)/bin/ruff check --config $(SCRIPTS)/ruff.toml .
	$(LINTERS)/bin/ruff format --check --config $(SCRIPTS)/ruff.toml .
# A folder at a time, since several have a run.py.
	for folder in $$(find $(SCRIPTS) docs -name '*.py' -exec dirname {} + | sort -u); do \
		$(LINTERS)/bin/mypy --config-file $(SCRIPTS)/mypy.ini $$folder/*.py || exit; done

$(LINTERS)/installed: $(SCRIPTS)/lint-requirements.txt
	python3 -m venv $(LINTERS)
	$(LINTERS)/bin/pip install --quiet --requirement $<
	touch $@
