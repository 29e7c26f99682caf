# Installs aeprof, and builds the Debian package and the self-contained binary.

PREFIX ?= /usr/local

.PHONY: install uninstall deb static test-install

install uninstall: export PREFIX := $(PREFIX)

install: all ## install under PREFIX (/usr/local), within DESTDIR
	packaging/install.sh $(BUILD)/aeprof

uninstall: ## remove what install put there
	packaging/install.sh --remove

deb: all ## build the Debian package, build/aeprof_VERSION_amd64.deb
	packaging/deb/build.sh $(BUILD)

static: $(BUILD)/aeprof-static ## build build/aeprof-static, one file that needs no libraries

# Not CFLAGS: a sanitizer cannot be linked statically.
STATIC_FLAGS := -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -O2 -s

$(BUILD)/static/aeprof: $(BUILD)/aeprof
	install -D -s $< $@

$(BUILD)/static/settle.so: packaging/static/settle.c packaging/static/handover.h
	@mkdir -p $(@D)
	$(CC) $(STATIC_FLAGS) -fPIC -shared -o $@ $<

$(BUILD)/static/payload.s: packaging/static/payload.sh $(BUILD)/static/aeprof $(BUILD)/static/settle.so
	$^ > $@

# A compiler cache does not see the files that the payload includes, but it never caches a link.
$(BUILD)/aeprof-static: packaging/static/launcher.c $(BUILD)/static/payload.s packaging/static/handover.h
	$(CC) $(STATIC_FLAGS) -static-pie -o $@ $(filter-out %.h,$^)

test: static

INSTALL_TESTS ?= $(wildcard tests/install/*.bats)
test-install: deb static $(WORKLOADS)/actors-static $(WORKLOADS)/steady ## try each way to install and deploy on a clean system
	@$(AS_ROOT) VM_KERNEL=$(VM_KERNEL) DEBIAN_ROOT=$(DEBIAN_ROOT) \
		bats --timing --print-output-on-failure $(INSTALL_TESTS)
