#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "distance.h"
#include "workload.h"

typedef struct {
  double seconds;
  bool bind;
  bool thread_multiple;
} Options;

static void print_help(const char* program) {
  printf(
      "Usage: %s [OPTION]... [WORKLOAD[:KEY=VALUE,...]]...\n"
      "Prints one sample of each workload, as a line of JSON. With none, it only starts and finishes.\n\n"
      "  --seconds S  the length of a sample (0.1)\n"
      "  --bind       bind each rank to one of the cores that it may use\n"
      "  --multiple   ask for MPI_THREAD_MULTIPLE even if no workload has threads\n\n",
      program);
  for (const Workload* workload = workloads; workload->name; ++workload)
    printf("  %-12s %-39s %-5s %s\n", workload->name, workload->defaults, workload->unit, workload->summary);
}

static double parse_seconds(const char* text) {
  char* rest = NULL;
  const double seconds = strtod(text, &rest);
  if (*rest || !(seconds > 0 && seconds <= 3600)) fail("--seconds must be above 0 and at most 3600, not '%s'", text);
  return seconds;
}

static Options parse_options(int argc, char** argv) {
  static const struct option known[] = {{"seconds", required_argument, NULL, 's'},
                                        {"bind", no_argument, NULL, 'b'},
                                        {"multiple", no_argument, NULL, 'm'},
                                        {"help", no_argument, NULL, 'h'},
                                        {0}};
  Options options = {.seconds = 0.1};
  for (;;) {
    switch (getopt_long(argc, argv, "h", known, NULL)) {
      case -1: return options;
      case 's': options.seconds = parse_seconds(optarg); break;
      case 'b': options.bind = true; break;
      case 'm': options.thread_multiple = true; break;
      case 'h': print_help(argv[0]); exit(0);
      default: fail("--help lists the options");
    }
  }
}

static void print_library(void) {
  fputs("{\"library\": \"", stdout);
  for (const char* letter = team_library(); *letter && *letter != '\n'; ++letter)
    putchar(*letter < ' ' || *letter == '"' || *letter == '\\' ? ' ' : *letter);
  puts("\"}");
  fflush(stdout);
}

static void run_job(const Job* job) {
  const Workload* workload = job->workload;
  if (workload->ranks && workload->ranks != team_size())
    fail("%s needs a job of %d, and this is a job of %d", workload->name, workload->ranks, team_size());
  const Sample sample = workload->sample(&job->parameters);
  // A figure counts only once every rank has checked its data.
  team_barrier();
  if (team_rank() != 0) return;
  printf("{\"workload\": \"%s\", \"value\": %.6g, \"unit\": \"%s\", \"before_ns\": %.1f, \"after_ns\": %.1f}\n",
         job->text, sample.value, workload->unit, sample.before_ns, sample.after_ns);
  fflush(stdout);
}

int run_workloads(int argc, char** argv) {
  Options options = parse_options(argc, argv);
  const int count = argc - optind;
  Job jobs[count + 1];
  for (int index = 0; index < count; ++index) {
    jobs[index] = parse_job(argv[optind + index]);
    jobs[index].parameters.seconds = options.seconds;
    options.thread_multiple |= jobs[index].parameters.threads > 1;
  }

  team_start(options.thread_multiple);
  if (options.bind) bind_to_core(team_rank());
  if (team_rank() == 0) print_library();
  if (count > 0) distance_prepare();
  for (int index = 0; index < count; ++index) run_job(&jobs[index]);
  team_finish();
  return 0;
}
