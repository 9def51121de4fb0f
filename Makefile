PYTHON ?= python3.15
BIN := .venv/bin

.PHONY: demo test lint bench recovery study-bench gpu-check

demo: .venv/.installed
	$(BIN)/cdmjax fit examples/reading/responses.csv --covariates examples/reading/learners.csv \
		--attributes 2 --out demo --overwrite

test: .venv/.developer
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

lint: .venv/.developer
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: .venv/.installed .peers/nimble
	$(BIN)/python benchmarks/against_nimble.py

recovery: .venv/.installed
	$(BIN)/python benchmarks/recovery.py

study-bench: .venv/.installed .peers/nimble
	$(BIN)/python benchmarks/study_speed.py

gpu-check: .venv/.developer
	$(BIN)/pip install --quiet --editable '.[cuda]'
	$(BIN)/python benchmarks/gpu.py

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.developer: .venv/.installed
	$(BIN)/pip install --quiet --group dev
	touch $@

# Without the peer's script or micromamba, the benchmark times cdmjax alone and says so.
.peers/nimble:
	if test -d ../shared/peers && command -v micromamba; then \
		micromamba create -y -p $(CURDIR)/$@ -c conda-forge r-nimble r-coda r-jsonlite r-codetools; \
	fi
