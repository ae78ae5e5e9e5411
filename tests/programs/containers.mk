all: stand_in_pyxis.so

stand_in_pyxis.so: stand_in_pyxis.c
	$(CC) $(FLAGS) -D_GNU_SOURCE -Wno-unused-parameter -shared -fPIC $< -o $@
