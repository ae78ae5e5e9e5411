# ---- What a site installs and checks muster with ----

include src/doctor/Makefile.inc
