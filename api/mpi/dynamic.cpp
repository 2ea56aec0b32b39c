// Processes that come and go: spawning, ports and disconnecting.

#include "api/mpi/dynamic.hpp"

#include <charconv>
#include <map>
#include <weft/processes.hpp>

#include "api/mpi/info.hpp"
#include "api/mpi/making.hpp"
#include "api/mpi/runtime.hpp"
#include "api/mpi/text.hpp"
#include "twins/dynamic.inc"

namespace weft::mpi {

namespace {

using Seconds = std::chrono::duration<double>;

constexpr Seconds default_connect_timeout{180};
constexpr Seconds longest_connect_timeout = std::chrono::years{100};

/// A name may have been read from a file, with its line's end.
std::string_view port_name_of(const char* port_name) {
  if (!port_name) fail(MPI_ERR_PORT, "port_name is a null pointer");
  return trimmed(port_name);
}

class Ports {
 public:
  void add(const JobPort& port) {
    const std::scoped_lock lock{mutex_};
    open_.emplace(port.name(), port);
  }

  JobPort find(const char* port_name) {
    const std::scoped_lock lock{mutex_};
    return place_of(port_name)->second;
  }

  void close(const char* port_name) {
    const std::scoped_lock lock{mutex_};
    open_.extract(place_of(port_name)).mapped().close();
  }

  void clear() {
    const std::scoped_lock lock{mutex_};
    open_.clear();
  }

 private:
  using Table = std::map<std::string, JobPort, std::less<>>;

  Table::iterator place_of(const char* port_name) {
    const auto found = open_.find(port_name_of(port_name));
    if (found == open_.end()) fail(MPI_ERR_PORT, "port_name is no port that this process has open");
    return found;
  }

  std::mutex mutex_;
  Table open_;
};

Ports& ports() {
  static auto* const all = new Ports;  // Never destroyed, so that an exit handler can finalize.
  return *all;
}

/// The common part of the calls that meet another group. `read` checks the root's arguments, and `meet` makes the
/// bridge. A failure to find the other side has the class `failure`, and its message starts with `subject`.
template <class Meet>
MPI_Comm meet_others(MPI_Comm comm, int root, const std::function<void()>& read, Meet meet, int failure,
                     const char* subject) {
  const Communicator& local = intracommunicator(comm);
  check_member(local.group, root, "root", MPI_ERR_ROOT);
  check_at_root(local.group, root, read);
  try {
    return add_communicator(meet(local.group), local);
  } catch (const std::system_error& error) {
    fail(failure, "{}: {}", subject, error.what());
  }
}

NewJob read_program(const char* command, char** argv, int maxprocs, MPI_Info info) {
  NewJob program{.command = std::string{trimmed(&required(command, "command"))}, .count = maxprocs};
  if (program.command.empty()) fail(MPI_ERR_ARG, "command is empty");
  if (maxprocs < 1) fail(MPI_ERR_ARG, "maxprocs is {}, which is not positive", maxprocs);
  for (; argv && *argv; ++argv) program.arguments.emplace_back(*argv);
  program.host = hint(info, "host").value_or("");
  program.directory = hint(info, "wdir").value_or("");
  program.search_path = hint(info, "path").value_or("");
  return program;
}

std::chrono::nanoseconds read_timeout(MPI_Info info) {
  double seconds = default_connect_timeout.count();
  if (const auto text = hint(info, "timeout")) {
    const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), seconds);
    if (error != std::errc{} || *end != '\0' || !(seconds >= 0))
      fail(MPI_ERR_INFO_VALUE, "info has the timeout {:?}, which is no number of seconds", *text);
  }
  return std::chrono::duration_cast<std::chrono::nanoseconds>(std::min(Seconds{seconds}, longest_connect_timeout));
}

/// After the barrier every member has posted all that it will, so what is still under way can end.
void take_leave(const Communicator& leaving) {
  barrier(leaving.everybody());
  drain(leaving.group);
}

}  // namespace

void meet_parents() {
  const Communicator& world = communicator(MPI_COMM_WORLD);
  auto parents = find_parents(world.group, placement());
  if (!parents) return;
  const MPI_Comm comm = add_communicator(*std::move(parents), world);
  communicator_object(comm).name = "MPI_COMM_PARENT";
  parent_communicator = comm;
}

void close_ports() { ports().clear(); }

}  // namespace weft::mpi

using namespace weft::mpi;

int PMPI_Comm_spawn(const char* command, char* argv[], int maxprocs, MPI_Info info, int root, MPI_Comm comm,
                    MPI_Comm* intercomm, int array_of_errcodes[]) {
  return guarded(comm, [&] {
    required(intercomm, "intercomm") = MPI_COMM_NULL;
    weft::NewJob program;
    const auto report = [&](int code) {
      if (array_of_errcodes) std::fill_n(array_of_errcodes, program.count, code);
    };
    const auto start = [&](const weft::Group& parents) {
      weft::broadcast(parents, weft::one(program.count), root);
      report(MPI_ERR_SPAWN);
      return weft::spawn_job(parents, root, program, placement());
    };
    *intercomm = meet_others(
        comm, root, [&] { program = read_program(command, argv, maxprocs, info); }, start, MPI_ERR_SPAWN,
        "command was not started");
    report(MPI_SUCCESS);
  });
}

int PMPI_Comm_get_parent(MPI_Comm* parent) {
  return guarded([&] {
    require_running();
    required(parent, "parent") = parent_communicator;
  });
}

int PMPI_Open_port(MPI_Info info, char* port_name) {
  return guarded([&] {
    check_hints(info);
    char* out = &required(port_name, "port_name");
    const weft::JobPort port{context()};
    ports().add(port);
    copy_text(port.name(), out, MPI_MAX_PORT_NAME);
  });
}

int PMPI_Close_port(const char* port_name) {
  return guarded([&] {
    require_running();
    ports().close(port_name);
  });
}

int PMPI_Comm_accept(const char* port_name, MPI_Info info, int root, MPI_Comm comm, MPI_Comm* newcomm) {
  return guarded(comm, [&] {
    required(newcomm, "newcomm") = MPI_COMM_NULL;
    std::optional<weft::JobPort> port;
    const auto read = [&] {
      check_hints(info);
      port = ports().find(port_name);
    };
    const auto wait = [&](const weft::Group& group) {
      return weft::accept_job(group, root, port ? &*port : nullptr, placement());
    };
    *newcomm = meet_others(comm, root, read, wait, MPI_ERR_PORT, "nobody was accepted at port_name");
  });
}

int PMPI_Comm_connect(const char* port_name, MPI_Info info, int root, MPI_Comm comm, MPI_Comm* newcomm) {
  return guarded(comm, [&] {
    required(newcomm, "newcomm") = MPI_COMM_NULL;
    std::string_view name;
    std::chrono::nanoseconds timeout{};
    const auto read = [&] {
      name = port_name_of(port_name);
      timeout = read_timeout(info);
    };
    const auto call = [&](const weft::Group& group) {
      return weft::connect_job(group, root, name, timeout, placement());
    };
    *newcomm = meet_others(comm, root, read, call, MPI_ERR_PORT, "cannot connect to port_name");
  });
}

int PMPI_Comm_disconnect(MPI_Comm* comm) {
  return guarded(comm ? *comm : MPI_COMM_NULL, [&] { free_communicator(comm, take_leave); });
}
