# Linked against Slurm's libraries, with no run path: the tests choose with LD_LIBRARY_PATH.

all: compat
compat: pmi_library_cases pmi2_library_cases
.PHONY: compat

pmi_library_cases: pmi_library_cases.c $(HEADERS)
	$(CC) $(FLAGS) -D_GNU_SOURCE $< -o $@ -lpmi -ldl
pmi2_library_cases: pmi2_library_cases.c $(HEADERS)
	$(CC) $(FLAGS) -D_GNU_SOURCE $< -o $@ -lpmi2 -ldl
