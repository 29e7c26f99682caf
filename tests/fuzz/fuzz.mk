# One build under AddressSanitizer and UBSan, and the fuzzers and tests that run on it.

SANITIZED := $(BUILD)/sanitized
# Tracing comparisons would triple the time of a run, and make it depend on addresses.
# pointer-overflow objects to NULL + 0, which is the end of every empty GArray.
SANITIZER_FLAGS := -O1 -gline-tables-only -fno-omit-frame-pointer -fno-sanitize-recover=all \
	-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=pointer-overflow \
	-fno-sanitize-coverage=trace-cmp,stack-depth,indirect-calls
# Clang 14's AddressSanitizer cannot start a PIE on a kernel with 32 bits of address randomization.
SANITIZED_MAKE = $(MAKE) --no-print-directory BUILD=$(SANITIZED) CC=$(CLANG) \
	CFLAGS='$(SANITIZER_FLAGS)' LDFLAGS=-no-pie

FUZZERS ?= $(patsubst tests/fuzz/%_fuzzer.c,%,$(wildcard tests/fuzz/*_fuzzer.c))
FUZZ_SECONDS ?= 600
SEEDS := $(BUILD)/fuzz/seeds

$(BUILD)/tests/fuzz/%: tests/fuzz/%.c $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) -fsanitize=fuzzer $(CFLAGS) -MMD -MP $(LDFLAGS) -o $@ $< $(LIBRARY) $(LDLIBS)

-include $(wildcard $(BUILD)/tests/fuzz/*.d)

$(SEEDS)/%.made: tests/fuzz/seeds.sh tests/fuzz/small.jq $(ACTOR_FILES) | sanitized
	CLANG=$(CLANG) $< $(SANITIZED)/aeprof $* $(basename $@)
	@touch $@

.PHONY: sanitized sanitized-tests fuzzers fuzz test-fuzz test-sanitized

sanitized:
	@+$(SANITIZED_MAKE) $(SANITIZED)/aeprof

fuzzers: $(FUZZERS:%=$(SEEDS)/%.made)
	@+$(SANITIZED_MAKE) $(FUZZERS:%=$(SANITIZED)/tests/fuzz/%_fuzzer)

fuzz: fuzzers ## fuzz each parser (FUZZERS=..., FUZZ_SECONDS=600)
	@for name in $(FUZZERS); do \
		mkdir -p $(BUILD)/fuzz/corpus/$$name; \
		BUILD=$(BUILD) tests/fuzz/fuzz.sh $$name -max_total_time=$(FUZZ_SECONDS) \
			$(BUILD)/fuzz/corpus/$$name $(SEEDS)/$$name >$(BUILD)/fuzz/$$name.log 2>&1 && \
			echo "$$name: $$(tail -n 1 $(BUILD)/fuzz/$$name.log)" || \
			{ failed=1; echo "$$name: FAILED; see $(BUILD)/fuzz/$$name.log"; }; \
	done; test -z "$$failed"

test-fuzz: fuzzers ## fuzz each parser briefly, with the same inputs each time
	@BUILD=$(BUILD) tests/run.sh tests/fuzz/seeded.bats

# These take the names that `make test` does.
SANITIZED_TESTS = $(TESTS:$(BUILD)/tests/%=$(SANITIZED)/tests/%)

sanitized-tests: sanitized
	@+$(SANITIZED_MAKE) $(SANITIZED)/aeprof $(filter-out %.bats,$(SANITIZED_TESTS))

test-sanitized: sanitized-tests workloads ## run the tests under ASan and UBSan (TESTS=...)
	@$(AS_ROOT) AEPROF=$(abspath $(SANITIZED))/aeprof SANITIZED=1 TAGS='$(or $(TAGS),!unsanitized)' \
		tests/run.sh $(SANITIZED_TESTS)
