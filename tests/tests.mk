# Builds and runs the tests. Each tests/unit/NAME_test.c is one cmocka program.

include tests/workloads/workloads.mk

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))

$(BUILD)/tests/unit/%: tests/unit/%.c $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CFLAGS) -MMD -MP $(LDFLAGS) -o $@ $< $(LIBRARY) $(LDLIBS) -lcmocka

# schema_test reads the model's types from this file's debug info.
$(BUILD)/user/model/schema.c.o: private override CFLAGS += -g -fno-eliminate-unused-debug-types

-include $(UNIT_TESTS:=.d)

# Loading BPF programs takes root. Building never does.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
AS_ROOT := $(SUDO) env -u SUDO_UID BUILD=$(abspath $(BUILD)) BPFTOOL=$(BPFTOOL)
TESTS ?= $(UNIT_TESTS) $(wildcard tests/e2e/*.bats)

.PHONY: unit-tests test test-vm soak demo bench lint lint-format lint-shell lint-script lint-tidy

unit-tests: $(UNIT_TESTS)

test: all workloads $(filter-out %.bats,$(TESTS)) ## run the tests (TESTS=... picks some)
	@$(AS_ROOT) tests/run.sh $(TESTS)

VM_TESTS ?= $(shell grep -lE '^\S+ bats \w+_tags=.*vm' tests/e2e/*.bats)
VM_TAGS ?= vm
test-vm: all workloads ## run the tests tagged vm on Debian's kernel, under emulation
	@$(AS_ROOT) $(if $(VM_KERNEL),VM_KERNEL=$(VM_KERNEL)) scripts/vm.sh \
		env SLOWNESS=20 TAGS=$(VM_TAGS) tests/run.sh $(VM_TESTS)

soak: all $(WORKLOADS)/vigilant ## attach 1,000 times to a target that checks itself
	$(AS_ROOT) tests/soak.sh 1000

demo: all $(WORKLOADS)/actors-gcc-O2 ## profile the bundled actor program, and draw its flame graph
	$(SUDO) $(BUILD)/aeprof --csv $(BUILD)/demo.csv --folded $(BUILD)/demo.folded \
		--html $(BUILD)/demo.html -- $(WORKLOADS)/actors-gcc-O2 --messages 30000000 mix
	@echo 'Open $(abspath $(BUILD))/demo.html in a browser for the flame graph.'

include tests/bench/bench.mk

include tests/fuzz/fuzz.mk

LINTED = $(sort $(shell find $(wildcard bpf deploy include packaging tests user vmlinux) -type f))
TIDIED = $(patsubst %,$(BUILD)/tidy/%.passed,$(filter %.c %.cc,$(LINTED)))

lint: lint-format lint-shell lint-script lint-tidy ## check formatting, C, shell and JavaScript code

lint-format:
	@clang-format --dry-run --Werror $(filter %.c %.cc %.h,$(LINTED))

lint-shell:
	@shellcheck --external-sources --source-path=SCRIPTDIR .ci/run $(wildcard scripts/*.sh) \
		$(filter %.sh %.bash %.bats,$(LINTED))

lint-script:
	@tsc --allowJs --checkJs --noEmit --strict --target es2022 --typeRoots user/output/page user/output/page/*.js

lint-tidy: $(TIDIED)

TIDY_FLAGS = $(if $(filter %.bpf.c,$<),$(BPF_FLAGS), \
	$(if $(filter %.cc,$<),$(WORKLOAD_CXX_FLAGS),$(SOURCE_FLAGS)))

# A file is checked again only once it, or something that it includes, has changed.
# Without carets, clang leaves out its count of the warnings that it hid in system headers.
$(BUILD)/tidy/%.passed: % .clang-tidy | $(SKELETONS)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	@$(CLANG) $(TIDY_FLAGS) -M -MP -MT $@ -MF $(@:.passed=.d) $<
	@touch $@

-include $(TIDIED:.passed=.d)
