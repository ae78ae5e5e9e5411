# ---- `muster doctor` ----

muster_SOURCES += \
  src/cli/doctor.cpp \
  src/doctor/checks.hpp \
  src/doctor/files.cpp src/doctor/files.hpp \
  src/doctor/host.cpp \
  src/doctor/plugin_file.cpp src/doctor/plugin_file.hpp \
  src/doctor/plugins.cpp \
  src/doctor/plugstack.cpp src/doctor/plugstack.hpp \
  src/doctor/report.cpp src/doctor/report.hpp \
  src/doctor/site.cpp src/doctor/site.hpp \
  src/doctor/slurm_conf.cpp src/doctor/slurm_conf.hpp \
  src/doctor/step.cpp

BUILT_SOURCES += plugin_folder.hpp
CLEANFILES += plugin_folder.hpp
plugin_folder.hpp: Makefile
	$(AM_V_GEN)echo 'inline constexpr const char *kPluginDir = "$(slurmplugindir)";' >$@
