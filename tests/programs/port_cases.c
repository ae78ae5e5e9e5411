// Uses MASTER_ADDR and MASTER_PORT as a framework does.
//
//   port_cases serve WORD    listens there, after a pause, and tells one caller the word
//   port_cases call WORD     calls there until it is answered, and prints "ok" if it hears the word
#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

#include "require.h"

// srun is told to end the step when a task fails.
static void fail_step(void) {}

int main(int count, char **arguments) {
  const char *host = getenv("MASTER_ADDR");
  const char *port = getenv("MASTER_PORT");
  REQUIRE(count == 3 && host != NULL && port != NULL);
  const char *word = arguments[2];
  struct sockaddr_in master = {.sin_family = AF_INET, .sin_port = htons(atoi(port))};
  int line = socket(AF_INET, SOCK_STREAM, 0);

  if (strcmp(arguments[1], "serve") == 0) {
    const int on = 1;
    usleep(100000);
    REQUIRE(setsockopt(line, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0);
    REQUIRE(bind(line, (struct sockaddr *)&master, sizeof master) == 0 && listen(line, 1) == 0);
    REQUIRE(write(accept(line, NULL, NULL), word, strlen(word)) > 0);
    return 0;
  }

  REQUIRE(inet_pton(AF_INET, host, &master.sin_addr) == 1);
  while (connect(line, (struct sockaddr *)&master, sizeof master) != 0) {
    close(line);
    usleep(20000);
    line = socket(AF_INET, SOCK_STREAM, 0);
  }
  char heard[64] = "";
  REQUIRE(read(line, heard, sizeof heard - 1) > 0 && strcmp(heard, word) == 0);
  puts("ok");
  return 0;
}
