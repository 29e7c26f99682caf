# Builds and runs the tests. Each tests/unit/NAME_test.c is one cmocka program.

include tests/workloads/workloads.mk

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))

$(BUILD)/tests/unit/%: tests/unit/%.c $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CFLAGS) -MMD -MP $(LDFLAGS) -o $@ $< $(LIBRARY) $(LDLIBS) -lcmocka

-include $(UNIT_TESTS:=.d)

# Loading BPF programs takes root. Building never does.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo) env -u SUDO_UID BUILD=$(abspath $(BUILD)) BPFTOOL=$(BPFTOOL)
TESTS ?= $(UNIT_TESTS) $(wildcard tests/e2e/*.bats)

.PHONY: test soak demo bench lint lint-format lint-shell lint-tidy

test: all workloads $(filter-out %.bats,$(TESTS)) ## run the tests (TESTS=... picks some)
	@$(AS_ROOT) tests/run.sh $(TESTS)

soak: all $(WORKLOADS)/vigilant ## attach 1,000 times to a target that checks itself
	$(AS_ROOT) tests/soak.sh 1000

demo: all $(WORKLOADS)/actors-gcc-O2 ## profile the bundled actor program
	$(AS_ROOT) $(BUILD)/aeprof --csv $(BUILD)/demo.csv --folded $(BUILD)/demo.folded \
		-- $(WORKLOADS)/actors-gcc-O2 --messages 30000000 mix

ROUNDS ?= 7
PARTS ?= slowdown accuracy start-up
bench: all $(WORKLOADS)/actors-gcc-O2 $(WORKLOADS)/costs ## measure overhead and accuracy
	@$(AS_ROOT) ROUNDS=$(ROUNDS) PARTS='$(PARTS)' tests/bench/bench.sh $(PROGRAMS)

LINTED = $(sort $(shell find $(wildcard bpf include tests user vmlinux) -type f))
TIDY := xargs -r -P 2 -I {} clang-tidy --quiet {} --

lint: lint-format lint-shell lint-tidy ## check formatting, C and shell code

lint-format:
	@clang-format --dry-run --Werror $(filter %.c %.cc %.h,$(LINTED))

lint-shell:
	@shellcheck --external-sources --source-path=SCRIPTDIR .ci/run $(wildcard scripts/*.sh) \
		$(filter %.sh %.bash %.bats,$(LINTED))

# Without carets, clang leaves out its count of the warnings that it hid in system headers.
lint-tidy: $(SKELETONS)
	@printf '%s\n' $(filter-out %.bpf.c,$(filter %.c,$(LINTED))) | \
		$(TIDY) $(SOURCE_FLAGS) -fno-caret-diagnostics
	@printf '%s\n' $(filter %.cc,$(LINTED)) | $(TIDY) $(WORKLOAD_CXX_FLAGS) -fno-caret-diagnostics
	@printf '%s\n' $(filter %.bpf.c,$(LINTED)) | $(TIDY) $(BPF_FLAGS) -fno-caret-diagnostics
