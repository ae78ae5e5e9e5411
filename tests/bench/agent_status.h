/* What /proc says about the task's own agent. */
#pragma once

#include <glob.h>
#include <muster/muster.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void require(int ok, const char *what) {
  if (ok) return;
  fprintf(stderr, "%s failed %s\n", what, muster_last_error());
  exit(1);
}

/* The process named muster-agent that has the same parent as this task. */
static pid_t agent_pid(void) {
  static const char name[] = " (muster-agent) ";
  pid_t found = 0;
  glob_t files;
  if (glob("/proc/[0-9]*/stat", 0, NULL, &files) != 0) return 0;
  for (size_t i = 0; i < files.gl_pathc; i++) {
    char line[512] = "";
    FILE *file = fopen(files.gl_pathv[i], "r");
    if (file == NULL) continue;
    const char *match = fgets(line, sizeof line, file) ? strstr(line, name) : NULL;
    /* The state, one letter, stands between the name and the parent. */
    if (match && atoi(match + strlen(name) + 1) == getppid()) found = atoi(line);
    fclose(file);
  }
  globfree(&files);
  return found;
}

static long status_of(pid_t pid, const char *field) {
  char line[256];
  snprintf(line, sizeof line, "/proc/%d/status", pid);
  FILE *status = fopen(line, "r");
  require(status != NULL, "opening the agent's status");
  while (fgets(line, sizeof line, status) && strncmp(line, field, strlen(field)) != 0) continue;
  require(!feof(status), field);
  fclose(status);
  return strtol(line + strlen(field), NULL, 10);
}
