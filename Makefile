# Every target does all of its own set-up. Paths are relative, so the checkout's may hold spaces.

SCALE ?= quick
JOBS ?= $(shell nproc)
# For `make virtual-farm`: makes or files of `upsi doctor --bundle`, and the party that they run, arm64 or native.
PHONES ?= snapdragon,pixel
PARTY ?= arm64
# Where `make library`, `make library-arm64` and `make java` install.
PREFIX ?= build/library$(if $(filter library-arm64,$@),-arm64)
# Older ones also search the system's headers, which takes five times as long.
CLANG_TIDY ?= clang-tidy-22
# The compilers of `make test-compilers`: a version of Clang, and the Debian release whose GCC is taken.
KERNEL_CLANG ?= 22
KERNEL_GCC ?= trixie
# Debian 13 has no Clang 16.
FUZZ_CLANG ?= $(if $(shell grep -sE "CODENAME=(bookworm|jammy|noble)" /etc/os-release),16,19)
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= messages state service filters frames files

# Since Debian 13, the static libcrypto calls zlib and zstd.
BUILD_PACKAGES = python g++ ccache cmake ninja-build pkg-config libssl-dev zlib1g-dev libzstd-dev libsodium-dev nlohmann-json3-dev
JAVA_PACKAGES = default-jdk-headless
TEST_PACKAGES = $(BUILD_PACKAGES) $(JAVA_PACKAGES) openssl libgtest-dev libgmock-dev qemu-user git rsync
PHONE_PACKAGES = iproute2 qemu-user libbrotli1 libbsd0 libprotobuf32
LAB_PACKAGES = $(PHONE_PACKAGES) munge slurmctld slurmd apt-utils mmdebstrap openssh-client user-mode-linux procps podman
BOCHS_PACKAGES = bochs bochs-term bochsbios vgabios busybox-static cpio isolinux syslinux-common xorriso
MICRO_PACKAGES = $(BUILD_PACKAGES) libbenchmark-dev git
FUZZ_PACKAGES = $(BUILD_PACKAGES) clang-$(FUZZ_CLANG) libclang-rt-$(FUZZ_CLANG)-dev llvm-$(FUZZ_CLANG)
COMPILER_PACKAGES = $(BUILD_PACKAGES) clang-$(KERNEL_CLANG) g++-aarch64-linux-gnu mmdebstrap debian-archive-keyring
LINT_PACKAGES = $(TEST_PACKAGES) clang-format $(CLANG_TIDY) g++-aarch64-linux-gnu

CXX_FILES = $(shell find protocols netem bench examples fuzz tests -name '*.cc' -o -name '*.h')
# The users of libupsi. CMake builds them in projects of their own.
C_FILES = $(wildcard examples/library/*.c java/*.c)
JAVA_FILES = $(shell find examples java tests -name '*.java')
JNI_HEADERS = $(dir $(realpath $(shell command -v javac)))../include
C_FLAGS = -std=c99 -Wall -Wextra -Iprotocols/library -isystem $(JNI_HEADERS) -isystem $(JNI_HEADERS)/linux
# What differs on ARM64: the kernels on their NEON path, the CPU's detection and the field arithmetic.
ARM64_FILES = $(wildcard protocols/*/*_kernel.cc) protocols/core/cpu.cc protocols/group/p256_base_table.cc
ARM64_HEADERS = -isystem build/arm64/sysroot/usr/include
ARM64_FLAGS = --target=aarch64-linux-gnu -std=c++20 -DUPSI_PATH_neon -Iprotocols $(ARM64_HEADERS)
X86_PATHS = $(filter-out neon,$(patsubst protocols/core/simd_%.h,%,$(wildcard protocols/core/simd_*.h)))
COMPILE_KERNELS = JOBS=$(JOBS) scripts/compile-kernels
TIDY = xargs -P $(JOBS) -I FILE scripts/cached-clang-tidy build/lint/compile_commands.json $(CLANG_TIDY) FILE
# The analyzer spends its time on GoogleTest's macros, and the sanitizers run the tests anyway.
TEST_CHECKS = '--checks=-clang-analyzer-*'
# GoogleTest filters. Emulation is slow, so by default the long tests are left out; '*' takes all.
ARM64_TESTS ?= -Oprf/*:PostQuantumOprf/*:Vole.ACheating*:*LooksAlike:*CanTell*:*WithEveryOprf:*WidestTable*:*PrimeIsTheFirst*:Rsa.PlainIs*
ARM64_FALLBACK_TESTS ?= Aes*:Tccr*:Gf128*:Transpose*:Sha256*:Garbler*:*RowsDiffer*:*.ObliviousEqualsPlain/*-PostQuantumOprf/*
AVX512_TESTS ?= *CodePath*:Aes*:Tccr*:Gf128*:Transpose*:LowMc.*:Garbler.*:P256.*:Kos.Catches*:SmallVole.*:Ristretto255.*:Rlwe.*:SimplePir.*
VECTORS = $(or $(UPSI_VECTORS),../shared/vectors)
# .ci/run reads the reasons for skipped tests from build/junit.
PYTEST = .venv/bin/python -m pytest --junitxml=build/junit/$@.xml
CTEST_FLAGS = --output-on-failure --no-tests=error --output-junit "$$PWD/build/junit/$@-c++.xml"
ARM64_CTEST = ctest --test-dir build/arm64/cmake --parallel $(JOBS) $(CTEST_FLAGS)
# The lock file only constrains versions, so that a run needs none of the tools for development.
PIP_INSTALL = .venv/bin/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock
# The C++ is built in build/, where the tests share it, and not a second time by pip.
PIP_EDITABLE = SKBUILD_WHEEL_CMAKE=false SKBUILD_EDITABLE_MODE=inplace $(PIP_INSTALL) --no-build-isolation --editable
ANSIBLE_INSTALL = build/ansible/bin/python -m pip install --quiet --disable-pip-version-check --constraint ansible/requirements.lock
# Ansible refuses to start without a UTF-8 locale.
ANSIBLE_ENV = LC_ALL=C.UTF-8 PATH="$$PWD/build/ansible/bin:$$PATH" ANSIBLE_CONFIG="$$PWD/ansible/ansible.cfg"

.PHONY: build arm64 reproduce virtual-farm provision test test-lab test-sanitize lint lock clean
.PHONY: test-install arm64-packages fuzz fuzz-packages build-sanitize test-arm64 count-arm64 test-avx512 bochs-packages
.PHONY: build-packages provision-packages test-packages phone-packages lab-packages lint-packages test-config
.PHONY: soak speed results-page micro micro-packages micro-config nightly nightly-gate test-micro test-compilers compiler-packages
.PHONY: library library-arm64 java java-packages
# Ninja and clang-tidy run in parallel by themselves, and apt cannot.
.NOTPARALLEL:

build: build-packages .venv/installed build/build.ninja
	cmake --build build --parallel $(JOBS) --target upsi-party upsi-link
	@cmake --install build --prefix build/install >/dev/null
	@ln -sf ../../build/install/upsi_bench/bin/upsi-party ../../build/install/upsi_netem/bin/upsi-link .venv/bin/
	@.venv/bin/python -m compileall -q bench/upsi_bench devices/upsi_devices netem/upsi_netem

# The client for phones, as build/arm64/upsi-party. A run that needs it builds it too.
arm64:
	JOBS=$(JOBS) scripts/build-arm64 --install build/arm64

# The client for apps: libupsi, its header, and its files for CMake and pkg-config.
library: build-packages build/build.ninja
	cmake --build build --parallel $(JOBS) --target libupsi
	cmake --install build --component library --prefix "$(PREFIX)"

library-arm64: arm64
	cmake --build build/arm64/cmake --parallel $(JOBS) --target libupsi
	cmake --install build/arm64/cmake --component library --prefix "$(PREFIX)"

java: java-packages library
	cmake -S java -B build/java -G Ninja -DCMAKE_BUILD_TYPE=Release -Dupsi_DIR="$$(realpath "$(PREFIX)")/lib/cmake/upsi" --log-level=WARNING
	cmake --build build/java
	cmake --install build/java --prefix "$(PREFIX)"

reproduce: build
	.venv/bin/upsi reproduce $(TABLES) --scale "$(SCALE)"$(if $(LAB), --lab "$(LAB)")$(if $(OUT), --out "$(OUT)")

# A shell, or COMMAND, with stand-in phones attached.
virtual-farm: phone-packages build $(if $(filter arm64,$(PARTY)),arm64)
	@PYTHONPATH=lab .venv/bin/python -m virtual_farm "$(PHONES)" "$(PARTY)" $(COMMAND)

micro: micro-config
	cmake --build build --parallel $(JOBS) --target upsi-micro
	build/bench/micro/upsi-micro --benchmark_counters_tabular $(MICRO_ARGS)

# The figures of docs/results.md.
speed: build
	.venv/bin/python bench/speed/targets.py $(SPEED_ARGS)

# Five minutes of overload and faults for `upsi serve`.
soak: build library
	.venv/bin/python bench/soak/soak.py build/protocols/library/libupsi.so $(SOAK_ARGS)

# Writes docs/results.md from the committed records.
results-page: .venv/installed
	.venv/bin/python bench/speed/page.py

nightly: build micro-packages
	JOBS=$(JOBS) .venv/bin/upsi nightly$(if $(LAB), --lab "$(LAB)")$(if $(OUT), --out "$(OUT)") $(NIGHTLY_ARGS)

# How often the nightly gate is right, on changes that are planted in a scratch clone.
nightly-gate: build micro-packages
	JOBS=$(JOBS) .venv/bin/python bench/nightly/gate.py $(GATE_ARGS)

provision: provision-packages .venv/installed build/ansible/installed
	@test -n "$(LAB)" || { echo "Name the lab file: make provision LAB=lab.toml" >&2; exit 2; }
	@inventory=$$(mktemp --suffix=.json) && trap 'rm "$$inventory"' EXIT && \
	  .venv/bin/upsi inventory --lab "$(LAB)" >"$$inventory" && \
	  $(ANSIBLE_ENV) ansible-playbook --inventory "$$inventory" ansible/site.yml $(ANSIBLE_ARGS)

# pytest has one more process than there are cores, since many tests wait for a link or a time-out. Reordering
# would put the files with a few long tests last.
test: test-config build .venv/installed-dev
	cmake --build build --parallel $(JOBS)
	ctest --test-dir build --parallel $(JOBS) $(CTEST_FLAGS)
	$(PYTEST) --numprocesses=$$(($(JOBS) + 1)) --maxprocesses=4 --dist=loadfile --no-loadscope-reorder

# Against real tools: Docker, sshd, netem, Ansible and Slurm. Most of it needs root. The tests mostly wait, so there are
# more processes than cores.
test-lab: lab-packages build arm64 .venv/installed-dev build/ansible/installed build/docker-cli
	$(PYTEST) tests/lab --timeout=1200 --durations=10 --numprocesses=4 --dist=loadfile --no-loadscope-reorder $(PYTEST_ARGS)

# As strangers install it: a wheel, pip from git, the README in bare containers, and the image. It builds all anew.
test-install: lab-packages arm64-packages build .venv/installed-dev
	$(PYTEST) tests/install --timeout=7200 --durations=10 $(PYTEST_ARGS)

# Under qemu: the C++ tests with and without the crypto extensions, then every protocol against the native server.
test-arm64: test-packages build .venv/installed-dev build/arm64/qemu-plugin.so
	JOBS=$(JOBS) scripts/build-arm64 --install --tests build/arm64
	GTEST_FILTER='$(ARM64_TESTS)' QEMU_PAGESIZE=16384 $(ARM64_CTEST)
	if qemu-aarch64 -h | grep -q '^-plugin '; then \
	  GTEST_FILTER='$(ARM64_FALLBACK_TESTS)' QEMU_PLUGIN=file=../../qemu-plugin.so,crypto=off $(ARM64_CTEST); \
	else echo "Skipped the C++ tests without the crypto extensions: this qemu loads no plug-ins."; fi
	$(PYTEST) tests/arm64 --numprocesses=$(JOBS) --maxprocesses=4 $(PYTEST_ARGS)

# The kernels' tests on an emulated CPU with AVX-512. The self-test fails if that path cannot be forced there.
test-avx512: bochs-packages test-config
	cmake --build build --parallel $(JOBS) --target upsi-party upsi-tests
	scripts/run-in-bochs "echo '{\"role\": \"selftest\"}' | UPSI_CODE_PATH=avx512 build/protocols/upsi-party; \
	  UPSI_VECTORS='$(VECTORS)' build/protocols/upsi-tests --gtest_color=no --gtest_filter='$(AVX512_TESTS)'" \
	  build/protocols/upsi-party build/protocols/upsi-tests protocols/testing $$(test ! -d "$(VECTORS)" || echo "$(VECTORS)")

# The kernels depend most on the compiler, so a newer GCC and Clang compile them too, on every code path.
test-compilers: compiler-packages
	@scripts/fetch-gcc $(KERNEL_GCC) build/gcc-$(KERNEL_GCC)
	@scripts/fetch-arm64-sysroot build/arm64/sysroot
	@$(COMPILE_KERNELS) '$(X86_PATHS)' build/gcc-$(KERNEL_GCC)/x86_64-linux-gnu-g++
	@$(COMPILE_KERNELS) neon build/gcc-$(KERNEL_GCC)/aarch64-linux-gnu-g++ $(ARM64_HEADERS)
	@$(COMPILE_KERNELS) '$(X86_PATHS)' clang++-$(KERNEL_CLANG)
	@$(COMPILE_KERNELS) neon clang++-$(KERNEL_CLANG) --target=aarch64-linux-gnu $(ARM64_HEADERS)

# Every micro benchmark once, natively and under qemu. Building them is too slow for `make test`.
test-micro: test-packages micro-packages build .venv/installed-dev
	JOBS=$(JOBS) UPSI_TEST_MICRO=1 $(PYTEST) tests/cli/nightly/test_micro.py --timeout=3600

# The instructions for each gate and each PRF call, of all protocols or of PROTOCOLS.
count-arm64: test-packages build arm64 build/arm64/qemu-plugin.so
	@.venv/bin/python bench/arm64/count.py $(PROTOCOLS)

test-sanitize: build-sanitize
	ctest --test-dir build/sanitize --parallel $(JOBS) $(CTEST_FLAGS)

build-sanitize: test-packages
	cmake -S . -B build/sanitize -G Ninja -DUPSI_TESTS=ON -DUPSI_SANITIZE=ON --log-level=WARNING
	cmake --build build/sanitize --parallel $(JOBS) --target upsi-tests upsi_link_test

fuzz: fuzz-packages build
	$(PIP_INSTALL) atheris
	cmake -S . -B build/fuzz -G Ninja -DCMAKE_CXX_COMPILER=clang++-$(FUZZ_CLANG) -DUPSI_SANITIZE=ON -DUPSI_FUZZ=ON --log-level=WARNING
	cmake --build build/fuzz --parallel $(JOBS) --target fuzzers
	@printf '%s\n' $(FUZZ_TARGETS) | xargs -P $(JOBS) -n 1 scripts/run-fuzzer $(FUZZ_SECONDS)

lint: lint-packages micro-packages .venv/installed-dev build/ansible/installed-lint
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/python -m mypy
	.venv/bin/lint-imports
	@echo ansible-lint
	@export $(ANSIBLE_ENV) && cd ansible && ansible-lint --project-dir . site.yml roles
	@echo clang-format
	@clang-format --dry-run --Werror $(CXX_FILES) $(C_FILES) $(JAVA_FILES)
	@echo javac
	@javac --release 8 -Xlint:all,-options -Werror -d build/lint/java $(JAVA_FILES)
	@echo clang-tidy
	@cmake -S . -B build/lint -G Ninja -DUPSI_TESTS=ON -DUPSI_MICRO=ON -DUPSI_FUZZ=ON -DUPSI_LINT=ON --log-level=WARNING
	@printf '%s\n' $(filter-out %_test.cc,$(filter %.cc,$(CXX_FILES))) | $(TIDY) -p build/lint
	@printf '%s\n' $(filter %_test.cc,$(CXX_FILES)) | $(TIDY) -p build/lint $(TEST_CHECKS)
	@printf '%s\n' $(C_FILES) | $(TIDY) -- $(C_FLAGS)
	@echo clang-tidy for ARM64
	@scripts/fetch-arm64-sysroot build/arm64/sysroot
	@printf '%s\n' $(ARM64_FILES) | $(TIDY) -- $(ARM64_FLAGS)

# After a change to the dependencies in pyproject.toml or ansible/requirements.in. Needs uv.
lock:
	uv pip compile --universal --python-version 3.11 --extra dev --no-header --no-annotate pyproject.toml -o requirements.lock
	uv pip compile --universal --python-version 3.11 --no-header --no-annotate ansible/requirements.in -o ansible/requirements.lock

# Results stay.
clean:
	rm -rf build dist .venv .hypothesis .mypy_cache .pytest_cache .ruff_cache .import_linter_cache

build-packages:
	@scripts/install-packages $(BUILD_PACKAGES)

provision-packages:
	@scripts/install-packages python openssh-client

test-packages:
	@scripts/install-packages $(TEST_PACKAGES)

java-packages:
	@scripts/install-packages $(JAVA_PACKAGES)

phone-packages:
	@scripts/install-packages $(PHONE_PACKAGES)

lab-packages:
	@scripts/install-packages $(LAB_PACKAGES)

micro-packages:
	@scripts/install-packages $(MICRO_PACKAGES)

bochs-packages:
	@scripts/install-packages $(BOCHS_PACKAGES)

fuzz-packages:
	@scripts/install-packages $(FUZZ_PACKAGES)

arm64-packages:
	@scripts/install-packages g++-aarch64-linux-gnu qemu-user

compiler-packages:
	@scripts/install-packages $(COMPILER_PACKAGES)

lint-packages:
	@scripts/install-packages $(LINT_PACKAGES)

build/arm64/qemu-plugin.so: bench/arm64/qemu_plugin.cc
	@mkdir -p $(@D)
	$(CXX) -std=c++20 -O2 -Wall -Wextra -shared -fPIC $< -o $@ \
	  -DQEMU_MAJOR=$$(qemu-aarch64 --version | sed -n '1s/.* version \([0-9]*\).*/\1/p')

# Debian's docker command is older. Without micromamba, the test that needs this one is skipped.
build/docker-cli:
	if command -v micromamba >/dev/null; then micromamba create --quiet --yes --prefix "$$PWD/$@" -c conda-forge 'docker-cli>=29'; fi

build/build.ninja:
	cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Release --log-level=WARNING

test-config: test-packages build/build.ninja
	@grep -qx UPSI_TESTS:BOOL=ON build/CMakeCache.txt || cmake -S . -B build -DUPSI_TESTS=ON --log-level=WARNING

micro-config: micro-packages build/build.ninja
	@grep -qx UPSI_MICRO:BOOL=ON build/CMakeCache.txt || cmake -S . -B build -DUPSI_MICRO=ON --log-level=WARNING

.venv/installed: pyproject.toml requirements.lock
	python=$$(scripts/find-python) && "$$python" -m venv .venv
	$(PIP_INSTALL) scikit-build-core
	$(PIP_EDITABLE) .
	@touch $@

.venv/installed-dev: .venv/installed
	$(PIP_EDITABLE) '.[dev]'
	@touch $@

build/ansible/installed: ansible/requirements.lock
	python=$$(scripts/find-python) && "$$python" -m venv build/ansible
	$(ANSIBLE_INSTALL) ansible-core
	@touch $@

build/ansible/installed-lint: build/ansible/installed
	$(ANSIBLE_INSTALL) ansible-lint
	@touch $@
