# The default goal runs on the emulator. `make board UMD=/path/to/nvdla/sw/umd` builds the same
# library and harness in build/board, against NVIDIA's runtime. Set CC and CXX to cross-compile.
UMD_FLAGS ?= -I$(UMD)/core/include -I$(UMD)/port/linux/include
UMD_LIBS ?= -L$(UMD)/out/core/src/runtime/libnvdla_runtime -lnvdla_runtime
BOARD_SOURCES = $(filter-out runtime/emu_% runtime/dla_cost.c,$(SOURCES)) main/dla_runtime.cpp

board:
	@test -n "$(UMD)" || { echo "set UMD to the umd folder of NVIDIA's nvdla/sw, with its runtime built" >&2; exit 1; }
	$(MAKE) BUILD=$(BUILD)/board CPPFLAGS="$(CPPFLAGS) -DNVDLA_BOARD" \
	    OBJECTS="$(patsubst %,$(BUILD)/board/%.o,$(basename $(BOARD_SOURCES)))" \
	    LDLIBS="$(UMD_LIBS) -lstdc++ -pthread $(LDLIBS)"

$(BUILD)/%.o: %.cpp $(HEADERS)
	@mkdir -p $(@D)
	$(CXX) $(CPPFLAGS) $(CFLAGS) $(CXXFLAGS) -iquote runtime $(UMD_FLAGS) -c -o $@ $<

.PHONY: board
