PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := build/demo

.PHONY: setup demo test lint format bench accuracy accuracy-blocks accuracy-assoc accuracy-loci accuracy-admix accuracy-kinship accuracy-pca test-data clean

setup: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[test,lint]'
	$(BIN)/python -m compileall -q ships_cli
	touch $@

demo: setup
	mkdir -p $(DEMO)
	$(BIN)/ships cluster --bfile test_data/kg --labels test_data/kg.labels.tsv --out $(DEMO)/kg
	$(BIN)/ships assoc --bfile test_data/kg --pheno test_data/kg.pheno.tsv --pheno-name trait \
		--genes test_data/kg.genes.bed.gz --report --out $(DEMO)/kg
	@echo "Open $(DEMO)/kg.report.html."

test: setup
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

bench: setup
	$(BIN)/python -m scripts.bench $(ARGS)

accuracy: setup
	$(BIN)/python -m scripts.accuracy.populations $(ARGS)

accuracy-blocks accuracy-assoc accuracy-loci accuracy-admix accuracy-kinship accuracy-pca: setup
	$(BIN)/python -m scripts.$(subst -,.,$@) $(ARGS)

test-data: setup
	$(BIN)/python -m scripts.make_test_data $(ARGS)

clean:
	rm -rf build dist $(VENV)
