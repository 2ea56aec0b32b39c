#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "workload.h"

static const struct {
  const char* key;
  size_t offset;
  int least;
  int most;
} fields[] = {
    {"size", offsetof(Parameters, size), 0, INT_MAX},     {"window", offsetof(Parameters, window), 1, 1 << 20},
    {"threads", offsetof(Parameters, threads), 1, 1024},  {"count", offsetof(Parameters, count), 1, INT_MAX},
    {"stride", offsetof(Parameters, stride), 1, 1 << 20}, {"touch", offsetof(Parameters, touch), 0, 1},
    {"alloc_mem", offsetof(Parameters, alloc_mem), 0, 1}, {"wait_ms", offsetof(Parameters, wait_ms), 1, 3600000},
};

static int parse_amount(const char* key, const char* text, int least, int most) {
  char* suffix = NULL;
  double amount = (double)strtoull(text, &suffix, 10);
  if (!strcasecmp(suffix, "K"))
    amount *= 1 << 10;
  else if (!strcasecmp(suffix, "M"))
    amount *= 1 << 20;
  else if (*suffix)
    amount = -1;
  if (!isdigit((unsigned char)*text) || amount < least || amount > most)
    fail("%s must be a whole number from %d to %d, with an optional K or M, not '%s'", key, least, most, text);
  return (int)amount;
}

static void assign(Job* job, const char* key, const char* value) {
  for (size_t index = 0; index < sizeof fields / sizeof *fields; ++index) {
    if (strcasecmp(key, fields[index].key) != 0 || !strstr(job->workload->defaults, fields[index].key)) continue;
    const int amount = parse_amount(key, value, fields[index].least, fields[index].most);
    memcpy((char*)&job->parameters + fields[index].offset, &amount, sizeof amount);
    return;
  }
  fail("%s has no parameter '%s'; it takes '%s'", job->workload->name, key, job->workload->defaults);
}

static void assign_all(Job* job, const char* list) {
  char copy[strlen(list) + 1];
  memcpy(copy, list, sizeof copy);
  char* rest = NULL;
  for (char* key = strtok_r(copy, ", ", &rest); key; key = strtok_r(NULL, ", ", &rest)) {
    char* equals = strchr(key, '=');
    if (!equals) fail("'%s' in '%s' is not KEY=VALUE", key, job->text);
    *equals = '\0';
    assign(job, key, equals + 1);
  }
}

Job parse_job(const char* text) {
  const size_t length = strcspn(text, ":");
  const Workload* workload = workloads;
  while (workload->name && (strlen(workload->name) != length || strncasecmp(workload->name, text, length) != 0))
    ++workload;
  if (!workload->name) fail("no workload is named '%.*s'; --help lists them", (int)length, text);

  Job job = {text, workload, {.threads = 1}};
  assign_all(&job, workload->defaults);
  if (text[length]) assign_all(&job, text + length + 1);
  return job;
}
