# The default goal runs on the simulator, and needs a C++17 compiler for it.
# `make aie PLATFORM=FILE.xpfm` gives the graph and its kernels to AMD's compiler.
include aie/chosen.mk

OBJECTS += $(BUILD)/aie/graph.o
$(BUILD)/harness: $(BUILD)/aie/graph.o

# On the simulator a kernel only calls functions, so optimising it would only take time.
$(BUILD)/aie/graph.o: aie/graph.cpp $(wildcard aie/*.h aie/*.cc) $(HEADERS)
	@mkdir -p $(@D)
	$(CXX) $(CPPFLAGS) $(CFLAGS) $(TARGET_FLAGS) -std=c++17 -O0 -fno-exceptions -fno-rtti \
	    -fno-threadsafe-statics -Wno-subobject-linkage -Wno-unknown-warning-option $(CXXFLAGS) -Iruntime -DAIE_FOLD_LIMIT=$(FOLD_LIMIT) -c -o $@ $<

# Only quoted names are looked for in runtime/, so that its adf.h does not hide AMD's.
aie:
	@test -n "$(PLATFORM)" || { echo "set PLATFORM to the .xpfm file of a Versal board, with Vitis on the PATH" >&2; exit 1; }
	v++ -c --mode aie --target hw --platform "$(PLATFORM)" --include aie --work_dir $(BUILD)/work \
	    --aie.Xpreproc="-DAIE_GRAPH_MAIN -iquote runtime" --aie.Xchess=main:backend.mist2.maxfoldk=$(FOLD_LIMIT) \
	    --output $(BUILD)/libadf.a aie/graph.cpp

.PHONY: aie
