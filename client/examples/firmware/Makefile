# Plans the network's tensors when the firmware is built. Only the build needs memplan.
MEMPLANCTL = memplanctl
POOLS = --pool sram=12K --pool psram=1M
CFLAGS = -std=c11 -O2 -Wall -Wextra

network: network.c plan.h
	$(CC) $(CFLAGS) -o $@ network.c

plan.h: network.json Makefile
	$(MEMPLANCTL) plan network.json $(POOLS) -o $@

clean:
	rm -f network plan.h

.PHONY: clean
