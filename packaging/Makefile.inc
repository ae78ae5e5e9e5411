# ---- What a site installs and checks muster with ----

completiondir = $(datadir)/bash-completion/completions
completion_DATA = packaging/completion/muster

cmakedir = $(libdir)/cmake/muster
cmake_DATA = muster-config.cmake muster-config-version.cmake
CLEANFILES += $(cmake_DATA)

# configure would leave ${prefix} in the paths.
FILL_IN = sed -e 's|@version[@]|$(PACKAGE_VERSION)|' -e 's|@cmakedir[@]|$(cmakedir)|' \
  -e 's|@includedir[@]|$(includedir)|'

muster-config.cmake: $(srcdir)/packaging/muster-config.cmake.in Makefile
	$(AM_V_GEN)$(FILL_IN) $(srcdir)/packaging/$@.in >$@

muster-config-version.cmake: $(srcdir)/packaging/muster-config-version.cmake.in Makefile
	$(AM_V_GEN)$(FILL_IN) $(srcdir)/packaging/$@.in >$@

installcheck-local:
	"$(bindir)/muster" run -n 4 --nodes 2 "$(bindir)/muster" check

# ---- The tarball has all that the repository has, so that ./dev works in it too. ----

EXTRA_DIST += .ci .clang-format .clang-tidy .gitignore packaging ruff.toml tests tools

# A folder in EXTRA_DIST comes with whatever has been built in it.
dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir)/doc $(distdir)/plugin $(distdir)/src $(distdir)/tests $(distdir)/tools \
	  \( -name '*.o' -o -name '*.lo' \
	  -o -name .deps -o -name .libs -o -name .dirstamp -o -name __pycache__ -o -name '.*_cache' \
	  -o -path '*/doc/man/*.[1-9]' \) -prune -exec rm -rf {} +
	$(FILL_IN) $(srcdir)/packaging/muster.spec.in >$(distdir)/muster.spec
