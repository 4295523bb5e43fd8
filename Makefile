TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
CACHE := $(or $(TREADLE_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/treadle-dev)
LINTERS := $(CACHE)/lint
# Says which binary to test: TREADLE_BIN if it is set, else the build of that profile.
binary = TREADLE_BIN="$(or $(TREADLE_BIN),$(TARGET)/$1/treadle)"

.PHONY: schemas build debug demo test lint live interop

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

live: $(if $(TREADLE_BIN),,debug)
	$(call binary,debug) python3 tests/live/run.py $(SCENARIOS)

interop: $(if $(TREADLE_BIN),,debug)
	$(call binary,debug) python3 tests/interop/run.py $(SUITES)


.PHONY: minimal bench budgets

minimal:
	cargo build --release --locked --no-default-features --target-dir $(TARGET)/minimal

bench: export TREADLE_MINIMAL_BIN ?= $(if $(TREADLE_BIN),,$(TARGET)/minimal/release/treadle)
bench: $(if $(TREADLE_BIN),,build minimal)
	@$(call binary,release) PYTHONPATH=tests python3 tests/bench/run.py $(ROWS)

budgets: $(if $(TREADLE_BIN),,build)
	@$(call binary,release) PYTHONPATH=tests python3 tests/bench/gate.py

.PHONY: fuzz soak

# Seconds of processor time for each parser.
fuzz: export TREADLE_FUZZ ?= 12
fuzz:
	cargo test --locked --lib fuzz::targets -- --show-output

soak: $(if $(TREADLE_BIN),,build)
	@$(call binary,release) PYTHONPATH=tests:tests/bench python3 tests/soak/run.py $(CHECKS)

.PHONY: eval dist dist-check

eval: $(if $(TREADLE_BIN),,debug)
	$(call binary,debug) python3 tests/eval/run.py $(FLAGS)

dist:
	python3 tests/dist/pack.py $(ARCHITECTURES)

dist-check:
	python3 tests/dist/check.py $(CHECKS)

lint: $(LINTERS)/installed
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	$(LINTERS)/bin/ruff check --config tests/ruff.toml .
	$(LINTERS)/bin/ruff format --check --config tests/ruff.toml .
# A folder at a time, since several have a run.py.
	for folder in $$(find tests docs -name '*.py' -exec dirname {} + | sort -u); do \
		$(LINTERS)/bin/mypy --config-file tests/mypy.ini $$folder/*.py || exit; done

$(LINTERS)/installed: tests/lint-requirements.txt
	python3 -m venv $(LINTERS)
	$(LINTERS)/bin/pip install --quiet --requirement $<
	touch $@
