# Copy this folder, run make, and then: ONNCC_PLUGIN_PATH=$PWD onncc targets
CFLAGS ?= -O2 -Wall -Wextra

starter.so: starter.c
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden -o $@ $< $$(pkg-config --cflags --libs onncc)

clean:
	rm -f starter.so

.PHONY: clean
