/* The halocline command: finds the subcommand, and reports its failure. */
#include "command.h"

#include <stdio.h>
#include <string.h>

#define ENTRY(name) extern const command name##_command;
ENTRIES
#undef ENTRY

#define ENTRY(name) {#name, &name##_command},
static const struct {
  const char *name;
  const command *command;
} commands[] = {ENTRIES};

enum { NCOMMANDS = sizeof commands / sizeof *commands, EXIT_USAGE = 2 };

static void usage(FILE *to) {
  fputs("Usage: halocline COMMAND [OPTION...]\n\n", to);
  for (int i = 0; i < NCOMMANDS; i++)
    fprintf(to, "  %-6s %s\n", commands[i].name, commands[i].command->summary);
  fputs("\n`halocline COMMAND --help` lists a command's options.\n", to);
}

static int run(int i, int argc, const char **argv) {
  char name[64];
  snprintf(name, sizeof name, "halocline %s", commands[i].name);
  argv[0] = name;
  hc_status status = commands[i].command->run(argc, argv);
  argv[0] = commands[i].name;
  if (status == HC_OK && (fflush(stdout) || ferror(stdout)))
    status = hc_fail(HC_ERR_IO, "cannot write the output: %m");
  if (status == HC_OK) return EXIT_SUCCESS;
  fprintf(stderr, "%s: %s\n", name, hc_last_error());
  return status == HC_ERR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}

int main(int argc, const char **argv) {
  const char *word = argc > 1 ? argv[1] : "";
  for (int i = 0; i < NCOMMANDS; i++)
    if (!strcmp(word, commands[i].name)) return run(i, argc - 1, argv + 1);
  if (!strcmp(word, "--version")) {
    printf("halocline %s\n", hc_version());
    return EXIT_SUCCESS;
  }
  if (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help")) {
    usage(stdout);
    return EXIT_SUCCESS;
  }
  if (argc > 1) fprintf(stderr, "halocline: there is no command \"%s\"\n", word);
  usage(stderr);
  return EXIT_USAGE;
}
