# Builds and runs the benchmark.

BENCH := $(BUILD)/tests/bench

$(BENCH)/%: tests/bench/%.c $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $< $(LIBRARY) $(LDLIBS)

$(BENCH)/steps-macros: STEPS_FLAGS := -DAETHER_PROFILE
$(BENCH)/steps $(BENCH)/steps-macros: tests/bench/steps.c include/aeprof/profile.h $(ACTOR_FILES)
	@mkdir -p $(@D)
	$(ACTORS_gcc-O2) $(WORKLOAD_FLAGS) $(STEPS_FLAGS) -o $@ $< $(filter-out %/ask.c,$(ACTOR_RUNTIME))

# Unlike the others, it needs nothing of aeprof's, and so stays small.
$(BENCH)/meter: tests/bench/meter.c
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $< -lglib-2.0

ROUNDS ?= 5
PARTS ?= table $(if $(PROGRAMS),slowdown)
bench: $(addprefix $(BENCH)/,big_profile meter replay steps steps-macros)
bench: $(addprefix $(WORKLOADS)/,actors-gcc-O2 churn costs rusage steady waits)
bench: all ## compare aeprof with its peers (PARTS=... measures other things)
	@$(AS_ROOT) ROUNDS=$(ROUNDS) PARTS='$(PARTS)' tests/bench/bench.sh $(PROGRAMS)
