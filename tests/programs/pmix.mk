PMIX = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags --libs pmix))

all: pmix shmem_sum wireup.pmi2
pmix: pmix_cases pmix-headers wireup.pmix kernel_without
.PHONY: pmix
bench: pmix_init wireup.pmix wireup.pmi1

pmix_cases pmix_init: %: %.c
	$(CC) $(FLAGS) $< -o $@ $(PMIX)
pmix_cases: $(HEADERS)
wireup.pmix: wireup.c
	$(CC) $(FLAGS) -DWITH_PMIX $< -o $@ $(PMIX)
wireup.pmi1: wireup.c
	$(CC) $(FLAGS) -DWITH_PMI1 $< -o $@ -lpmi
shmem_sum: shmem_sum.c
	oshcc $(FLAGS) $< -o $@
kernel_without: kernel_without.c
	$(CC) $(FLAGS) $< -o $@
# For the list of reserved keys.
pmix-headers:
	mkdir -p $@ && cp "$$(pkg-config --variable=includedir pmix)"/pmix_*.h $@
