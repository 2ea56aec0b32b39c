#include "api/mpi/info.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <fstream>
#include <optional>

#include "api/mpi/handle_table.hpp"
#include "api/mpi/text.hpp"
#include "twins/info.inc"

namespace weft::mpi {

namespace {

/// Keys and values in the order of their first setting.
class Info {
 public:
  explicit Info(std::vector<InfoEntry> entries) : entries_{std::move(entries)} {}

  [[nodiscard]] std::vector<InfoEntry> entries() const {
    const std::scoped_lock lock{mutex_};
    return entries_;
  }

  [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
    const std::scoped_lock lock{mutex_};
    const auto entry = std::ranges::find(entries_, key, &InfoEntry::key);
    return entry == entries_.end() ? std::nullopt : std::optional{entry->value};
  }

  void set(std::string_view key, std::string value) {
    const std::scoped_lock lock{mutex_};
    if (const auto entry = std::ranges::find(entries_, key, &InfoEntry::key); entry != entries_.end())
      entry->value = std::move(value);
    else
      entries_.push_back({std::string{key}, std::move(value)});
  }

  bool erase(std::string_view key) {
    const std::scoped_lock lock{mutex_};
    return std::erase_if(entries_, [&](const InfoEntry& entry) { return entry.key == key; }) != 0;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<InfoEntry> entries_;
};

constinit HandleTable<MPI_Info, Info> infos;

std::vector<InfoEntry> describe_process() {
  std::ifstream words{"/proc/self/cmdline"};
  std::string command;
  std::string arguments;
  std::getline(words, command, '\0');
  for (std::string word; std::getline(words, word, '\0');) arguments += arguments.empty() ? word : ' ' + word;
  utsname host{};
  uname(&host);
  std::array<char, PATH_MAX> folder{};
  std::vector<InfoEntry> entries{{"command", command},
                                 {"argv", arguments},
                                 {"host", host.nodename},
                                 {"arch", host.machine},
                                 {"wdir", getcwd(folder.data(), folder.size()) ? folder.data() : ""}};
  std::erase_if(entries, [](const InfoEntry& entry) { return entry.value.empty(); });
  for (InfoEntry& entry : entries) entry.value = entry.value.substr(0, MPI_MAX_INFO_VAL);
  return entries;
}

Info& environment() {
  static Info* const info = new Info{describe_process()};  // Never destroyed, so that exit handlers can read it.
  return *info;
}

Info& readable(MPI_Info info) {
  if (info == MPI_INFO_ENV) return environment();
  if (Info* found = infos.find(info)) return *found;
  reject_handle(MPI_ERR_INFO, "info", info, MPI_INFO_NULL, "MPI_INFO_NULL");
}

Info& writable(MPI_Info info) {
  if (info == MPI_INFO_ENV) fail(MPI_ERR_INFO, "info is MPI_INFO_ENV, which cannot be changed or freed");
  return readable(info);
}

/// Programs give MPI_Info_get_nthkey an array of MPI_MAX_INFO_KEY, so the limit counts the terminator.
std::string_view checked_key(const char* key) {
  if (!key) fail(MPI_ERR_INFO_KEY, "key is a null pointer");
  const std::string_view text{key};
  if (text.empty() || text.size() >= MPI_MAX_INFO_KEY)
    fail(MPI_ERR_INFO_KEY, "key has {} characters, but must have 1 to {}", text.size(), MPI_MAX_INFO_KEY - 1);
  return text;
}

std::optional<std::string> look_up(MPI_Info info, const char* key, int* flag) {
  std::optional<std::string> value = readable(info).get(checked_key(key));
  required(flag, "flag") = value.has_value();
  return value;
}

}  // namespace

MPI_Info make_info(std::vector<InfoEntry> entries) { return infos.add(std::make_unique<Info>(std::move(entries))); }

void check_hints(MPI_Info info) {
  if (info != MPI_INFO_NULL) readable(info);
}

std::optional<std::string> hint(MPI_Info info, std::string_view key) {
  const auto value = info == MPI_INFO_NULL ? std::nullopt : readable(info).get(key);
  return value ? std::optional{std::string{trimmed(*value)}} : std::nullopt;
}

void describe_job(int size, const char* thread_level) {
  environment().set("maxprocs", std::to_string(size));
  environment().set("thread_level", thread_level);
}

}  // namespace weft::mpi

using namespace weft::mpi;

int PMPI_Info_create(MPI_Info* info) {
  return guarded([&] {
    MPI_Info& out = required(info, "info");
    out = make_info({});
  });
}

int PMPI_Info_dup(MPI_Info info, MPI_Info* newinfo) {
  return guarded([&] {
    MPI_Info& out = required(newinfo, "newinfo");
    out = make_info(readable(info).entries());
  });
}

int PMPI_Info_free(MPI_Info* info) {
  return guarded([&] {
    writable(required(info, "info"));
    infos.remove(std::exchange(*info, MPI_INFO_NULL));
  });
}

int PMPI_Info_set(MPI_Info info, const char* key, const char* value) {
  return guarded([&] {
    if (!value) fail(MPI_ERR_INFO_VALUE, "value is a null pointer");
    std::string text{value};
    if (text.size() > MPI_MAX_INFO_VAL)
      fail(MPI_ERR_INFO_VALUE, "value has {} characters, but may have at most {}", text.size(), MPI_MAX_INFO_VAL);
    writable(info).set(checked_key(key), std::move(text));
  });
}

int PMPI_Info_delete(MPI_Info info, const char* key) {
  return guarded([&] {
    if (!writable(info).erase(checked_key(key))) fail(MPI_ERR_INFO_NOKEY, "key is {:?}, which info does not have", key);
  });
}

int PMPI_Info_get(MPI_Info info, const char* key, int valuelen, char* value, int* flag) {
  return guarded([&] {
    if (valuelen < 0) fail(MPI_ERR_ARG, "valuelen is {}, which is negative", valuelen);
    if (const auto found = look_up(info, key, flag))
      copy_text(*found, &required(value, "value"), static_cast<std::size_t>(valuelen) + 1);
  });
}

int PMPI_Info_get_string(MPI_Info info, const char* key, int* buflen, char* value, int* flag) {
  return guarded([&] {
    if (required(buflen, "buflen") < 0) fail(MPI_ERR_ARG, "buflen is {}, which is negative", *buflen);
    const auto found = look_up(info, key, flag);
    if (!found) return;
    if (*buflen > 0) copy_text(*found, &required(value, "value"), *buflen);
    *buflen = static_cast<int>(found->size()) + 1;
  });
}

int PMPI_Info_get_valuelen(MPI_Info info, const char* key, int* valuelen, int* flag) {
  return guarded([&] {
    if (const auto found = look_up(info, key, flag)) required(valuelen, "valuelen") = static_cast<int>(found->size());
  });
}

int PMPI_Info_get_nkeys(MPI_Info info, int* nkeys) {
  return guarded([&] { required(nkeys, "nkeys") = static_cast<int>(readable(info).entries().size()); });
}

int PMPI_Info_get_nthkey(MPI_Info info, int n, char* key) {
  return guarded([&] {
    const std::vector<InfoEntry> entries = readable(info).entries();
    if (n < 0 || n >= std::ssize(entries)) fail(MPI_ERR_ARG, "n is {}, but info has {} keys", n, entries.size());
    copy_text(entries[n].key, &required(key, "key"), MPI_MAX_INFO_KEY);
  });
}
