PMIX = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags --libs pmix))

all: pmix_cases wireup.pmix wireup.pmi2
bench: wireup.pmix wireup.pmi1

pmix_cases: pmix_cases.c
	$(CC) $(FLAGS) $< -o $@ $(PMIX)
wireup.pmix: wireup.c
	$(CC) $(FLAGS) -DWITH_PMIX $< -o $@ $(PMIX)
wireup.pmi1: wireup.c
	$(CC) $(FLAGS) -DWITH_PMI1 $< -o $@ -lpmi
