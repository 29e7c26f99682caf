# Builds build/aeprof. `make help` lists the other targets.

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)
CFLAGS ?= -O2 -g

PACKAGES := glib-2.0 libbpf libdw libelf jansson zlib libdeflate liblzma ncursesw libprotobuf-c libmicrohttpd
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wmissing-prototypes
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -Iuser -Iinclude -isystem $(BUILD)/bpf \
	-isystem $(BUILD)/proto \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_x86 -Wall -Wextra -Werror \
	-Ivmlinux -Iinclude
LDLIBS := $(shell pkg-config --libs $(PACKAGES)) -lZydis -liberty -lcsv -lm -pthread

SOURCES := $(sort $(shell find user -name '*.c' -o -name '*.S'))
OBJECTS := $(SOURCES:%=$(BUILD)/%.o) $(BUILD)/proto/pprof.pb-c.o
MAIN := $(BUILD)/user/cli/main.c.o
LIBRARY := $(BUILD)/libaeprof.a
SKELETONS := $(patsubst %.bpf.c,$(BUILD)/%.skel.h,$(wildcard bpf/*.bpf.c))

.PHONY: all clean help
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/aeprof ## build the program

$(BUILD)/aeprof: $(MAIN) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(LIBRARY): $(filter-out $(MAIN),$(OBJECTS))
	$(RM) $@
	$(AR) qcs $@ $^

# -MD rather than -MMD: the skeletons are included as system headers.
$(BUILD)/user/%.o: user/% | $(SKELETONS)
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/user/output/assets.S.o: $(wildcard user/output/page/*)

$(BUILD)/proto/%.pb-c.c $(BUILD)/proto/%.pb-c.h: user/output/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/proto/%.o: $(BUILD)/proto/%.c
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/user/output/pprof.c.o $(BUILD)/tidy/user/output/pprof.c.passed: $(BUILD)/proto/pprof.pb-c.h

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

# Linking drops the DWARF, which would otherwise be embedded in the program.
$(BUILD)/bpf/%.skel.h: $(BUILD)/bpf/%.bpf.o
	$(BPFTOOL) gen object $(<:.o=.linked.o) $<
	$(BPFTOOL) gen skeleton $(<:.o=.linked.o) name $*_bpf > $@

$(BUILD)/bpf/kernel_structures.h: vmlinux/vmlinux.h
	@mkdir -p $(@D)
	sed -nE 's/___[[:alnum:]_]*//; s/^struct ([[:alnum:]_]+) \{$$/"\1",/p' $< > $@

$(BUILD)/user/engine/kernel_types.c.o $(BUILD)/tidy/user/engine/kernel_types.c.passed: \
	$(BUILD)/bpf/kernel_structures.h

clean: ## remove everything that was built
	$(RM) -r $(BUILD)

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | expand -t 14

include tests/tests.mk
include packaging/packaging.mk
-include $(OBJECTS:.o=.d) $(SKELETONS:.skel.h=.bpf.d)
