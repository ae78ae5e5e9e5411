/* mpi_muster.so: only a switch, so that --mpi=muster and MpiDefault=muster turn the SPANK plugin
 * on.
 *
 * The types that Slurm passes to an MPI plugin are private and change between releases; nothing
 * here looks inside one. slurmd and slurmctld load this file too, as root, and it does nothing
 * there.
 */
#include <dlfcn.h>
#include <limits.h>
#include <slurm/spank.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

const char plugin_name[] = "muster";
const char plugin_type[] = "mpi/muster";
const uint32_t plugin_version = SLURM_VERSION_NUMBER;
/* "must" in ASCII. srun names the plugin to slurmd by this number, so it can never change. */
const uint32_t plugin_id = 0x6d757374;

typedef int arm_function(void);

/* Returns the SPANK plugin's function that turns muster on, or logs an error and returns NULL. The
 * plugin is found by its SONAME among the libraries already loaded, so no path needs configuring.
 */
static arm_function *find_spank_plugin(const char *where) {
  void *spank = dlopen("spank_muster.so", RTLD_NOW | RTLD_NOLOAD);
  arm_function *arm = NULL;
  if (spank != NULL) *(void **)&arm = dlsym(spank, "muster_spank_arm");
  if (arm == NULL) {
    slurm_error("muster: --mpi=muster needs a line for spank_muster.so in %s plugstack.conf",
                where);
  }
  return arm;
}

/* A failure here ends srun at once; one in client_prelaunch would make srun wait for 32 s. */
int init(void) {
  if (spank_context() != S_CTX_LOCAL) return 0;
  arm_function *arm = find_spank_plugin("this host's");
  return arm == NULL ? -1 : arm();
}

int fini(void) { return 0; }

/* Tells the hub that this node's tasks will not run. The code for that is in spank_muster.so, which
 * is installed beside this plugin even if Slurm has not loaded it. */
static void report_missing_plugin(char **environment) {
  static const char kInThisLibrary = 0;
  Dl_info self;
  char path[PATH_MAX];
  const char *slash = dladdr(&kInThisLibrary, &self) == 0 ? NULL : strrchr(self.dli_fname, '/');
  if (slash == NULL) return;
  snprintf(path, sizeof path, "%.*s/spank_muster.so", (int)(slash - self.dli_fname),
           self.dli_fname);
  void *spank = dlopen(path, RTLD_NOW);
  void (*report)(char **) = NULL;
  if (spank != NULL) *(void **)&report = dlsym(spank, "muster_spank_report_missing");
  if (report != NULL) report(environment);
}

/* Failing here fails the task; failing in prefork would make srun exit with 0. */
int mpi_p_slurmstepd_task(const void *task, char ***environment) {
  if (find_spank_plugin("this node's") != NULL) return 0;
  report_missing_plugin(*environment);
  return -1;
}

int mpi_p_slurmstepd_prefork(const void *step, char ***environment) { return 0; }

void *mpi_p_client_prelaunch(const void *step, char ***environment) {
  static char any_state_but_null;
  return &any_state_but_null;
}

int mpi_p_client_fini(void *state) { return 0; }

/* mpi.conf needs Slurm's private parser, so muster's settings are in plugstack.conf instead. */
void mpi_p_conf_options(void *options, int *count) {}
void mpi_p_conf_set(void *table) {}
void *mpi_p_conf_get(void) { return NULL; }
void *mpi_p_conf_get_printable(void) { return NULL; }
