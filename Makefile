# The front door: each target installs what it lacks, then hands over to CMake. `make help` lists them.

PREFIX ?= /usr/local
DIST ?= dist
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 600
FUZZERS ?= rtm options npy literal sparse_files
# Debian's own, whose headers python3-dev provides.
BASE_PYTHON ?= /usr/bin/python3

# What any build needs, pip's included.
BUILD_PACKAGES := $(shell cat cmake/build_packages.txt)
BUILD_PACKAGES += ca-certificates ccache python3-venv
# To build the tests, the test GPUs and the benchmark's programs.
BUILD_PACKAGES += libgmock-dev libgtest-dev llvm-22-tools
BUILD_PACKAGES += ocl-icd-opencl-dev opencl-c-headers spirv-headers spirv-tools
BUILD_PACKAGES += libbenchmark-dev
TEST_PACKAGES := gdb linux-perf libmpich-dev libopenmpi-dev mpich openmpi-bin pkgconf
TEST_PACKAGES += $(if $(shell rustc --version 2>/dev/null),,rustc)
# For ocloc, Intel's compiler, which Debian has for x86-64 only.
TEST_PACKAGES += $(if $(filter x86_64,$(shell uname -m)),intel-opencl-icd)
# To link and run AArch64 code in the tests.
TEST_PACKAGES += $(if $(filter x86_64,$(shell uname -m)),libc6-dev-arm64-cross libgcc-12-dev-arm64-cross qemu-user)
POCL_PACKAGES := clang-15 llvm-spirv-15 pocl-opencl-icd
LINT_PACKAGES := clang-format-22 clang-tidy-22
SANITIZER_PACKAGES := libclang-rt-22-dev

PYTHON := .venv/bin/python
CONFIGURE := cmake -G Ninja -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
  -DPython_EXECUTABLE="$(CURDIR)/$(PYTHON)"
# The compiler is mostly LLVM's archives, which no sanitizer sees into, so these builds leave it out.
CONFIGURE_SANITIZED := $(CONFIGURE) -DCMAKE_BUILD_TYPE=RelWithDebInfo -DRT_BUILD_COMPILER=OFF \
  -DCMAKE_DISABLE_FIND_PACKAGE_nanobind=ON
CTEST := ctest --output-on-failure --no-tests=error --timeout 900 -j $(JOBS)

SOURCE_FOLDERS := backends benchmarks bindings_c bindings_python examples include src tests tools
FILES ?= $(shell find $(wildcard $(SOURCE_FOLDERS)) -type f \
  \( -name '*.c' -o -name '*.cpp' -o -name '*.h' -o -name '*.hpp' -o -name '*.py' -o -name '*.pyi' \))
C_FILES = $(filter %.c %.cpp %.h %.hpp,$(FILES))
# Each folder of the compiler is built, and so checked, as one generated file.
TARGET_FILES = $(filter $(wildcard backends/*/target/*.cpp),$(FILES))
TIDY_FILES = $(filter-out src/compiler/% $(TARGET_FILES),$(filter %.c %.cpp,$(FILES))) $(sort \
  $(foreach file,$(TARGET_FILES),unity_$(word 2,$(subst /, ,$(file)))_) \
  $(foreach file,$(filter src/compiler/%.cpp,$(FILES)),unity_$(word 3,$(subst /, ,$(file)))_))
PYTHON_FILES = $(filter %.py %.pyi,$(FILES))

.PHONY: build demo test test-models test-suite pocl lint format bench sanitize fuzz clean help
.PHONY: install wheel packages test-packages record-interface gpu-bundle
.PHONY: build-packages lint-packages sanitizer-packages
.NOTPARALLEL:

build: build/build.ninja ## Build into build/bin, build/lib and build/python
	cmake --build build -j $(JOBS)

demo: build ## Compile and run an example
	build/bin/demo

test: build pocl .venv/frameworks-installed ## Run the tests; TESTS=regex picks some
	@cmake/install_packages.sh $(TEST_PACKAGES)
	$(CTEST) --test-dir build $(if $(TESTS),-R '$(TESTS)')

test-models: build .venv/frameworks-installed ## Download pretrained models and check their results
	RT_PRETRAINED=1 PYTHONPATH=build/python $(PYTHON) -m pytest -v -s tests/frontends/test_models.py

test-suite: build .venv/suite-installed ## Run torch-mlir's suite from TORCH_MLIR=checkout, beside RefBackend
	PYTHONPATH=build/python $(PYTHON) tests/torch_mlir_suite/run.py \
	  "$${TORCH_MLIR:?set it to a clone of torch-mlir}" --jobs $(JOBS) --rerun all $(ARGS)

# PoCL 7 reads SPIR-V as it is. Debian 12's needs tests/gpus/old_pocl to translate it.
pocl: ## Install PoCL for the test Intel GPU: Debian's, and PoCL 7 too if micromamba is present
	@cmake/install_packages.sh $(POCL_PACKAGES)
	@test -e .pocl/lib/libpocl.so.2 || ! command -v micromamba >/dev/null || \
	  micromamba create --yes --quiet --prefix "$(CURDIR)/.pocl" --channel conda-forge pocl=7.1 || \
	  echo "PoCL 7 could not be installed, so the tests use Debian's."

# clang-tidy needs the generated and the precompiled headers.
lint: build lint-packages ## Check format, clang-tidy, ruff and mypy; FILES="a.cpp b.py" picks some
	@$(if $(C_FILES),clang-format-22 --dry-run --Werror $(C_FILES))
	@$(if $(PYTHON_FILES),$(PYTHON) -m ruff format --check $(PYTHON_FILES))
	@$(if $(PYTHON_FILES),$(PYTHON) -m ruff check $(PYTHON_FILES))
	@$(if $(PYTHON_FILES),$(PYTHON) -m mypy)
	@$(if $(strip $(TIDY_FILES)),run-clang-tidy-22 -p build -quiet -hide-progress -j $(JOBS) $(TIDY_FILES))

format: .venv/installed lint-packages ## Format the code; takes FILES too
	@$(if $(C_FILES),clang-format-22 -i $(C_FILES))
	@$(if $(PYTHON_FILES),$(PYTHON) -m ruff format $(PYTHON_FILES))

bench: build .venv/bench-installed ## Time kernels and models beside PyTorch, XLA, ONNX Runtime and IREE
	cmake --build build -j $(JOBS) --target bench-programs
	PYTHONPATH="$(CURDIR)/build/python" PATH="$(CURDIR)/build/bin:$$PATH" \
	  $(PYTHON) benchmarks/run.py --json build/bench.json $(ARGS)

gpu-bundle: build ## Build build/gpu-bundle, which tests and times a GPU that has only its driver
	PYTHONPATH=benchmarks $(PYTHON) tools/gpu_bundle/build.py --jobs $(JOBS) $(ARGS)

sanitize: build sanitizer-packages ## Run the C and C++ tests under ASan and UBSan, then TSan
	$(CONFIGURE_SANITIZED) -B build-asan -DRT_SANITIZE=address,undefined
	cmake --build build-asan -j $(JOBS)
	RT_COMPILER_DIR="$(CURDIR)/build/lib" $(CTEST) --test-dir build-asan
	$(CONFIGURE_SANITIZED) -B build-tsan -DRT_SANITIZE=thread
	cmake --build build-tsan -j $(JOBS)
	RT_COMPILER_DIR="$(CURDIR)/build/lib" $(CTEST) --test-dir build-tsan

fuzz: build-packages sanitizer-packages ## Run each of FUZZERS for FUZZ_SECONDS
	$(CONFIGURE_SANITIZED) -B build-fuzz -DRT_SANITIZE=address,undefined -DRT_FUZZ=ON
	cmake --build build-fuzz -j $(JOBS) --target $(FUZZERS:%=fuzz_%)
	for name in $(FUZZERS); do \
	  mkdir -p build-fuzz/corpus/$$name && \
	  build-fuzz/bin/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
	    -artifact_prefix=build-fuzz/$$name- build-fuzz/corpus/$$name tests/fuzz/seeds/$$name || exit; \
	done

install: build ## Install the libraries, headers and tools under DESTDIR and PREFIX
	DESTDIR="$(DESTDIR)" cmake --install build --prefix "$(PREFIX)"
	@if [ -z "$(DESTDIR)" ] && [ -w /etc/ld.so.cache ]; then PATH="$$PATH:/sbin" ldconfig; fi

wheel: build ## Make a manylinux wheel in DIST
	$(PYTHON) tools/packaging/build_wheel.py build "$(DIST)"

packages: build wheel ## Make the wheel, and a .deb and a tarball of each component, in DIST
	cpack --config build/CPackConfig.cmake -B "$(abspath $(DIST))"
	rm -rf "$(DIST)/_CPack_Packages"

test-packages: packages ## As root: try the packages in a new Debian root with no LLVM or compiler
	@cmake/install_packages.sh debootstrap
	tests/package/in_bare_root.sh $(PYTHON) "$(DIST)" build/bare-root

record-interface: build ## Record what was added to the public interfaces
	PYTHONPATH=build/python $(PYTHON) tests/compat/record.py

clean: ## Remove the build folders
	rm -rf build build-asan build-tsan build-fuzz

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

build/build.ninja: Makefile .venv/installed | build-packages
	$(CONFIGURE) -B build -DRT_UNITY_BUILD=ON

.venv/installed: requirements.txt | build-packages
	$(BASE_PYTHON) -m venv .venv
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

.venv/frameworks-installed: tests/requirements.txt .venv/installed
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

.venv/suite-installed: tests/torch_mlir_suite/requirements.txt .venv/frameworks-installed
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

.venv/bench-installed: benchmarks/requirements.txt .venv/installed
	$(PYTHON) -m pip install --disable-pip-version-check -r $<
	touch $@

build-packages:
	@cmake/install_packages.sh $(BUILD_PACKAGES)

lint-packages:
	@cmake/install_packages.sh $(LINT_PACKAGES)

sanitizer-packages:
	@cmake/install_packages.sh $(SANITIZER_PACKAGES)
