all: port_cases
port_cases: port_cases.c $(HEADERS)
	$(CC) $(FLAGS) $< -o $@
