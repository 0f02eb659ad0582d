# make           builds my-chip.so
# make check     runs the conformance kit on it
# make install   puts it where onncc looks; it honours DESTDIR
PLUGIN = my-chip.so
SOURCES = $(sort $(wildcard *.c))
RUNTIME = $(sort $(wildcard runtime/*.[ch] sim/*.[ch]))
CFLAGS ?= -O2 -g -Wall -Wextra
PKG_CONFIG ?= pkg-config

# The onncc that wrote this folder has left a note of where its SDK is.
SDK = PKG_CONFIG_PATH="$$PKG_CONFIG_PATH:$$(cat .sdk-path 2>/dev/null)" $(PKG_CONFIG) onncc
sdk = $(if $(shell $(SDK) --modversion),$(shell $(SDK) $(1)), \
    $(error install onncc's SDK, or add the folder of onncc.pc to PKG_CONFIG_PATH))

$(PLUGIN): $(SOURCES) $(wildcard *.h) build/runtime_sources.c
	$(CC) $(CPPFLAGS) $(CFLAGS) $(call sdk,--cflags) -shared -fPIC -fvisibility=hidden \
	    -o $@ $(filter %.c,$^) $(LDFLAGS) $(call sdk,--libs) -lm $(LDLIBS)

# Bundles compile the runtime and the simulator. The plugin only carries their text.
build/runtime_sources.c: $(RUNTIME) runtime sim
	@mkdir -p $(@D)
	$(call sdk,--variable=embed) runtime_sources $(RUNTIME) >$@

check: $(PLUGIN)
	$(call sdk,--variable=onncc) plugin check $(PLUGIN)

install: $(PLUGIN)
	install -D $(PLUGIN) "$(DESTDIR)$$(realpath -m $(call sdk,--variable=plugindir))/$(PLUGIN)"

clean:
	rm -rf $(PLUGIN) build

.PHONY: check install clean
.DELETE_ON_ERROR:
