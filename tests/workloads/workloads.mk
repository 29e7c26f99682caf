# Builds the programs that the tests, the demo and the benchmark profile.

WORKLOADS := $(BUILD)/tests/workloads
WORKLOAD_FLAGS := -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -pthread
WORKLOAD_CXX_FLAGS := -std=c++17 -Wall -Wextra -Werror -Wshadow

ACTOR_RUNTIME := $(addprefix tests/workloads/actors/,ask.c scheduler.c send.c truth.c)
ACTOR_PROGRAM := $(filter-out $(ACTOR_RUNTIME),$(wildcard tests/workloads/actors/*.c))
ACTOR_FILES := $(wildcard tests/workloads/actors/*)

# Each variant is built as $(WORKLOADS)/actors-VARIANT.
ACTOR_VARIANTS := gcc-O0 gcc-O2 gcc-lto clang-O0 clang-O2 clang-lto plain static no-pie shared
ACTOR_VARIANTS += gcc-Os-split plain-lto
ACTORS_gcc-Os-split := gcc -Os -g -gsplit-dwarf
ACTORS_gcc-O0 := gcc -O0 -g
ACTORS_gcc-O2 := gcc -O2 -g
ACTORS_gcc-lto := gcc -O3 -flto -g
ACTORS_clang-O0 := $(CLANG) -O0 -g
ACTORS_clang-O2 := $(CLANG) -O2 -g
ACTORS_clang-lto := $(CLANG) -O3 -flto -fuse-ld=lld -g
ACTORS_plain := gcc -O2 -fomit-frame-pointer -fstack-protector-strong
ACTORS_plain-lto := $(ACTORS_plain) -O3 -flto
ACTORS_static := $(ACTORS_gcc-O2) -static
ACTORS_no-pie := $(ACTORS_gcc-O2) -fno-pie -no-pie

$(WORKLOADS)/actors-%: $(ACTOR_FILES)
	@mkdir -p $(@D)
	$(ACTORS_$*) $(WORKLOAD_FLAGS) -o $@ $(ACTOR_PROGRAM) $(ACTOR_RUNTIME) -lm

$(WORKLOADS)/libactors.so: $(ACTOR_FILES)
	@mkdir -p $(@D)
	$(ACTORS_gcc-O2) $(WORKLOAD_FLAGS) -fPIC -shared -o $@ $(ACTOR_RUNTIME)

$(WORKLOADS)/actors-shared: $(ACTOR_FILES) $(WORKLOADS)/libactors.so
	$(ACTORS_gcc-O2) $(WORKLOAD_FLAGS) -o $@ $(ACTOR_PROGRAM) -L$(@D) -lactors -lm -Wl,-rpath,'$$ORIGIN'

# Every other C or C++ file here is one program, built without frame pointers.
SMALL_FLAGS := -O2 -g -fomit-frame-pointer
SMALL_PROGRAMS := $(basename $(notdir \
	$(filter-out %/plugin.c,$(wildcard tests/workloads/*.c tests/workloads/*.cc))))

$(WORKLOADS)/%: tests/workloads/%.c tests/workloads/chain.h
	@mkdir -p $(@D)
	gcc $(SMALL_FLAGS) $(WORKLOAD_FLAGS) -o $@ $< -Wl,-rpath,'$$ORIGIN'

$(WORKLOADS)/%: tests/workloads/%.cc tests/workloads/chain.h
	@mkdir -p $(@D)
	g++ $(SMALL_FLAGS) $(WORKLOAD_CXX_FLAGS) -o $@ $<

$(WORKLOADS)/libplugin.so: tests/workloads/plugin.c tests/workloads/chain.h
	@mkdir -p $(@D)
	gcc $(SMALL_FLAGS) $(WORKLOAD_FLAGS) -fPIC -shared -o $@ $<

$(WORKLOADS)/follow $(WORKLOADS)/obedient: $(WORKLOADS)/libplugin.so
$(WORKLOADS)/generated $(WORKLOADS)/pitfalls: tests/workloads/spin.h
$(WORKLOADS)/follow $(WORKLOADS)/obedient $(WORKLOADS)/vigilant: tests/workloads/require.h

# The agent's tests scrape it with the distribution's Prometheus. Installing that would start a
# server on every interface, so it is only unpacked. Later releases keep promtool apart.
$(BUILD)/tests/prometheus:
	$(RM) -r $@.part && mkdir -p $@.part
	cd $@.part && apt-get -qq -o APT::Sandbox::User="$$(id -un)" download \
		'?exact-name(prometheus)' '?exact-name(promtool)'
	cd $@.part && for package in *.deb; do dpkg-deb --extract $$package . || exit; done
	mv $@.part $@

.PHONY: workloads
workloads: $(addprefix $(WORKLOADS)/,$(ACTOR_VARIANTS:%=actors-%) $(SMALL_PROGRAMS))
workloads: $(BUILD)/tests/prometheus
