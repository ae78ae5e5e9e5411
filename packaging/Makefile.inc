# ---- What a site installs and checks muster with ----

muster_SOURCES += src/cli/doctor.cpp
