PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench-year bench-hundred bench-cost bench-commands bench-limits docs demo test lint test-install test-kills test-fuzz test-promises test-browser test-backlog bench-pages test-gitea test-llama test-engines bench-yard test-specs bench bench-polling bench-triage bench-lookups bench-advisories

demo: .venv/has-product
	$(BIN)/morningwatch demo

test: .venv/has-test
	$(BIN)/python -m pytest -q -n auto

docs: .venv/has-product
	$(BIN)/python docs/make_reference.py

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the last commit outside the checkout, from a wheel and from a git URL, and runs the demo.
test-install:
	PYTHON=$(PYTHON) bash tests/install.sh

# These three take minutes. SEED=2 plays other kills and other inputs.
SEED ?= 1
LONG := PYTEST_SEED=$(SEED) $(BIN)/python -m pytest -q -s -m long

test-kills: .venv/has-test
	$(LONG) tests/faults/test_kills.py tests/faults/test_disk.py tests/faults/test_timing.py tests/faults/test_clock.py

test-fuzz: .venv/has-test
	$(LONG) tests/faults/test_fuzz.py tests/faults/test_limits.py

test-promises: .venv/has-test
	$(LONG) tests/faults/test_promises.py

# Needs Chromium, and npm to install axe-core into .tools/.
CHROMIUM ?= $(shell command -v chromium)
test-browser: .venv/has-test .venv/has-browser .tools/axe
	CONTRACT_CHROMIUM=$(CHROMIUM) CONTRACT_AXE=$(CURDIR)/.tools/axe/node_modules/axe-core/axe.min.js \
		$(BIN)/python -m pytest -q -m contract tests/contract/test_browser.py

# Needs npm to install Backlog.md into .tools/.
test-backlog: .venv/has-test .tools/backlog
	CONTRACT_BACKLOG=$(CURDIR)/.tools/backlog/node_modules/.bin/backlog CONTRACT_PATH="$$PATH" \
		$(BIN)/python -m pytest -q -m contract tests/contract/test_backlog.py

.tools/axe:
	npm install --silent --ignore-scripts --prefix $@ axe-core@4.14.1

.tools/backlog:
	npm install --silent --ignore-scripts --prefix $@ backlog.md@1.52.0

# Installs Gitea from conda-forge into .tools/, so it needs micromamba.
test-gitea: .venv/has-test .tools/gitea
	CONTRACT_GITEA=$(CURDIR)/.tools/gitea/bin/gitea $(BIN)/python -m pytest -q -m contract tests/contract/test_gitea.py

# Installs Claude Code and OpenCode from npm into .tools/. They run in the sandbox, with no login and no network.
test-engines: .venv/has-test .tools/engines
	CONTRACT_ENGINES=$(CURDIR)/.tools/engines/node_modules $(BIN)/python -m pytest -q -m contract tests/contract/test_engines.py

.tools/engines:
	npm install --silent --no-package-lock --ignore-scripts --prefix $@ @anthropic-ai/claude-code opencode-ai

# Installs llama.cpp from conda-forge, and SmolLM2 from Hugging Face, into .tools/.
SMOLLM2 ?= SmolLM2-135M-Instruct
test-llama: .venv/has-test .tools/llama .tools/$(SMOLLM2).gguf
	CONTRACT_LLAMA=$(CURDIR)/.tools/llama/bin/llama-server CONTRACT_MODEL=$(CURDIR)/.tools/$(SMOLLM2).gguf \
		$(BIN)/python -m pytest -q -rP -m contract tests/contract/test_llama.py

.tools/llama:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge 'llama.cpp=*=cpu*'

.tools/%.gguf: | .tools/llama
	$(PYTHON) -m venv .tools/convert
	.tools/convert/bin/python -m pip install --quiet gguf huggingface_hub ml_dtypes safetensors
	.tools/convert/bin/python tests/contract/smollm2.py HuggingFaceTB/$* $@.f16
	.tools/llama/bin/llama-quantize $@.f16 $@ Q8_0 >/dev/null
	rm $@.f16

# MORNINGWATCH_CORPUS holds reports/.
bench-triage: .venv/has-product
	$(BIN)/python benchmarks/triage.py $(MORNINGWATCH_CORPUS)

# Installs Node, Prism and emulate into .tools/, so it needs micromamba. MORNINGWATCH_CORPUS holds services/.
test-specs: .venv/has-test .tools/mocks
	CONTRACT_MOCKS=$(CURDIR)/.tools/mocks $(BIN)/python -m pytest -q -m contract tests/contract/test_specs.py

bench-yard: .venv/has-test
	$(BIN)/python -m pytest -q -s benchmarks/yard.py -p tests.conftest

bench: bench-year bench-hundred bench-cost bench-commands bench-limits bench-pages bench-yard bench-lookups bench-triage bench-advisories bench-polling

# Leaves the year's home in .tools/year, where bench-commands finds it.
bench-year: .venv/has-product
	rm -rf .tools/year
	$(BIN)/python -m benchmarks.year --seed $(SEED) --keep .tools/year

bench-hundred: .venv/has-product
	$(BIN)/python -m benchmarks.year --days 90 --products 100 --rounds 1

bench-commands: .venv/has-product
	test -f .tools/year/late/services || $(MAKE) bench-year
	$(BIN)/python -m benchmarks.commands .tools/year

# MORNINGWATCH_CORPUS holds services/.
bench-cost: .venv/has-product
	$(BIN)/python -m benchmarks.cost $(MORNINGWATCH_CORPUS)

bench-limits: .venv/has-test
	$(BIN)/python -m benchmarks.limits

bench-polling: .venv/has-product
	$(BIN)/python benchmarks/polling.py

bench-pages: .venv/has-product
	$(BIN)/python benchmarks/pages.py

bench-lookups: .venv/has-product .tools/llm
	$(BIN)/python benchmarks/lookups.py --llm .tools/llm/bin/llm

# Installs osv-scanner from conda-forge into .tools/. MORNINGWATCH_CORPUS holds osv/ and lockfiles/.
bench-advisories: .venv/has-product .tools/osv-scanner
	$(BIN)/python benchmarks/advisories.py --osv-scanner .tools/osv-scanner/bin/osv-scanner $(MORNINGWATCH_CORPUS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Morningwatch needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/has-product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	@touch $@

.venv/has-test .venv/has-lint .venv/has-browser: .venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[$*]'
	@touch $@

.tools/gitea .tools/osv-scanner: .tools/%:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge $*

# The versions are pinned: later releases of `emulate` are another package altogether.
.tools/mocks:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge nodejs=24
	PATH=$(CURDIR)/$@/bin:$$PATH SCARF_ANALYTICS=false npm install --silent --ignore-scripts --prefix $@/packages \
		@stoplight/prism-cli@5.14.2 emulate@0.12.2

.tools/llm:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet llm
