# ---- Man pages. A suffix rule cannot match NAME.1.scd, and $< is not portable outside one. ----

if WITH_MAN
man_MANS = doc/man/muster.1 doc/man/libmuster.3 doc/man/muster.7
CLEANFILES += $(man_MANS)

MAKE_MAN_PAGE = $(MKDIR_P) doc/man && $(SCDOC) <$(srcdir)/$@.scd >$@.tmp && mv $@.tmp $@ || \
  { rm -f $@.tmp; exit 1; }

doc/man/muster.1: $(srcdir)/doc/man/muster.1.scd
	$(AM_V_GEN)$(MAKE_MAN_PAGE)

doc/man/libmuster.3: $(srcdir)/doc/man/libmuster.3.scd
	$(AM_V_GEN)$(MAKE_MAN_PAGE)

doc/man/muster.7: $(srcdir)/doc/man/muster.7.scd
	$(AM_V_GEN)$(MAKE_MAN_PAGE)
endif
