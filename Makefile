# Each target first installs what it needs into $(VENV). Only `fuzz`, `bench` and `bench-compile` need clang 22.

PYTHON ?= python3
VENV ?= .venv
FUZZ ?= --jobs 2
export PATH := $(abspath $(VENV))/bin:$(PATH)
RUN := $(VENV)/bin/python

.PHONY: bytecode run test coverage lint hooks pins fuzz bench bench-estimate bench-compile wheel

run: bytecode $(VENV)/.installed  # vectorize a bundled kernel, check it and time it
	$(RUN) -m lanewise demo

test: bytecode $(VENV)/.installed-dev
	$(RUN) -m pytest -q -n auto

coverage: bytecode $(VENV)/.installed-dev  # the lines and branches that the tests run; a page goes to build/coverage
	$(RUN) -m pytest -q -n auto --cov --cov-report=term --cov-report=html

lint: $(VENV)/.installed-dev
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy

hooks: $(VENV)/.installed-dev  # lint before each commit
	$(RUN) -m pre_commit install

pins:  # move constraints.txt to the newest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet --disable-pip-version-check -e ".[dev,numba,cc]"
	{ head -n 1 constraints.txt && build/pins/bin/pip freeze --all --exclude-editable --exclude pip; } >build/pins/new
	mv build/pins/new constraints.txt

fuzz: bytecode $(VENV)/.installed-dev  # FUZZ="--start 200000" takes other seeds
	$(RUN) -m lanewise.fuzz --language c --count 3000 $(FUZZ)
	$(RUN) -m lanewise.fuzz --language numba --count 500 $(FUZZ)
	$(RUN) -m lanewise.fuzz --language numpy --count 100 $(FUZZ)
	$(RUN) -m lanewise.fuzz --language ir --count 100000 $(FUZZ)

bench: bytecode $(VENV)/.installed-dev  # the speed of our code
	mkdir -p build
	$(RUN) bench/c/run.py --cc "lanewise cc" --gcc --json build/bench.json
	$(RUN) bench/c/report.py build/bench.json --chart build/performance.png
	$(RUN) bench/c/run.py --cc "lanewise cc" bench/c/more
	$(RUN) bench/c/run.py --cc "lanewise cc" --march x86-64-v3
	$(RUN) bench/c/run.py --cc "lanewise cc" bench/c/missed
	$(RUN) bench/c/run.py --cc "lanewise cc" bench/c/hot bench/c/loops
	$(RUN) bench/c/run.py --cc "lanewise cc" bench/c/hot --march x86-64-v3
	$(RUN) bench/c/run.py --cc "lanewise cc" bench/c/slower
	$(RUN) bench/libraries/run.py --hand
	$(RUN) bench/libraries/lto.py --min-kept 0.8
	$(RUN) bench/libraries/cpus.py $(addprefix bench/libraries/,flac jpeg-turbo kissfft meshoptimizer sodium webp yuv)
	$(RUN) bench/programs/run.py
	$(RUN) bench/numba/run.py --decorator lanewise:njit
	$(RUN) bench/numba/run.py --decorator lanewise:njit --kernels bench/numba/more

bench-estimate: bytecode $(VENV)/.installed-dev  # each change's predicted gain, beside the measured one
	mkdir -p build
	$(RUN) bench/changes/run.py --most 2 --chart build/cost-model.png

bench-compile: bytecode $(VENV)/.installed  # the speed of lanewise itself
	$(RUN) bench/compile/run.py

wheel: $(VENV)/.installed
	$(RUN) -m pip wheel --quiet --no-deps --wheel-dir dist .

# Under PYTHONDONTWRITEBYTECODE, each call of lanewise would otherwise compile its sources again.
bytecode: | $(VENV)/pyvenv.cfg
	@$(RUN) -m compileall -q src

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(RUN) -m pip install --quiet --disable-pip-version-check -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(RUN) -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[dev,numba,cc]"
	touch $@ $(VENV)/.installed
