# For ./dev's sanitized builds, which link this as their GNUmakefile: compiles each of the larger
# libraries and programs as one file. Sources share most of their templates, so that halves
# the time. The release build is the ordinary one, and so shows any include that is missing.

libraries = libbase_la libwire_la libstore_la libcore_la libio_la libdialect_la liblaunch_la \
  libclient_la libmuster_la libcompat_la
programs = muster muster_agent muster_hub muster_pmix unit_tests fuzz

$(foreach name,$(libraries),$(eval override am_$(name)_OBJECTS = $(name).unity.lo))
$(foreach name,$(programs),$(eval override am_$(name)_OBJECTS = $(name).unity.o))

include Makefile
-include $(wildcard $(DEPDIR)/*.unity.P*)

$(foreach name,$(libraries) $(programs),$(name).unity.cpp): %.unity.cpp: Makefile
	@mkdir -p $(DEPDIR)
	@printf '#include "%s"\n' $(filter %.cpp,$($*_SOURCES)) >$@.new
	@cmp -s $@.new $@ || mv $@.new $@

unit_tests.unity.o: AM_CPPFLAGS += -DMUSTER_GOLDEN_DIR='"$(abs_srcdir)/tests/unit/golden"'

# It uses one file of libdialect, and now gets them all.
muster_pmix_LDADD += libio.la $(FOUNDATION)
muster-pmix: libio.la
