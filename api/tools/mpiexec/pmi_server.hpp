#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>

#include "api/tools/mpiexec/pmi_request.hpp"
#include "api/tools/mpiexec/poller.hpp"

namespace weft::mpiexec {

/// A rank's number within its job, and the job's: 0 for the one on the command line, then one for each spawn.
struct RankId {
  std::uint32_t job;
  std::uint32_t rank;

  [[nodiscard]] std::uint64_t key() const { return std::uint64_t{job} << 32 | rank; }
  bool operator==(const RankId&) const = default;
};

/// How far a rank has got with PMI.
enum class Stage { silent, initialized, finalized, aborted };

/// Serves PMI-1.1 to every rank, over one socket each. It never blocks.
class PmiServer {
 public:
  class Listener {
   public:
    virtual void on_abort(RankId id, int code, const std::string& message) = 0;
    virtual void on_bad_request(RankId id, const std::string& problem) = 0;
    /// Others wait in a barrier that this rank can no longer enter.
    virtual void on_desertion(RankId id) = 0;
    virtual void on_barrier(std::uint32_t job) = 0;
    virtual void on_hang_up(RankId id, Stage stage) = 0;
    /// Starts all the ranks, or throws LaunchError and leaves none.
    virtual void on_spawn(RankId parent, SpawnRequest request) = 0;

   protected:
    ~Listener() = default;
  };

  PmiServer(Listener& listener, int universe_size) : listener_{listener}, universe_size_{universe_size} {}

  /// Returns the job's number. Its key space lasts until all its ranks are retired, or it is dropped.
  std::uint32_t add_job(int size, Variables keys);
  void drop_job(std::uint32_t job);

  /// Returns the rank's end of its socket.
  Fd connect(RankId id, int appnum);
  void add_client(RankId id, int appnum, Fd socket);

  /// Tells a parent, unasked, what has become of a spawn that it wanted watched.
  void report_spawn(RankId parent, const std::string& tag, const std::string& what);

  /// For a rank that has exited: serves its last words, and forgets it.
  Stage retire(RankId id);

  /// Readable when `serve` has work.
  [[nodiscard]] int fd() const { return poller_.fd(); }
  void serve();

 private:
  struct Client {
    RankId id;
    int appnum;
    Fd socket;
    Stage stage = Stage::silent;
    bool in_barrier = false;
    bool awaits_space = false;
    std::string input{};
    std::string output{};
    SpawnRequest spawn{};
  };

  struct Job {
    int size;
    int unretired;
    Variables keys;
    int in_barrier = 0;
    std::optional<RankId> departed{};  ///< The first rank that can never enter another barrier.
  };

  bool receive(Client& client);
  void send(Client& client);
  void hang_up(Client& client);
  std::string answer(Client& client, const PmiRequest& request);
  std::string put(const PmiRequest& request);
  std::string get(const PmiRequest& request);
  std::string name_service(const PmiRequest& request);
  std::string spawn(Client& client, const PmiRequest& request);
  void enter_barrier(Client& client);
  void abort(Client& client, const PmiRequest& request);
  Job* job_named(std::string_view key_space);

  Listener& listener_;
  int universe_size_;
  Poller poller_;
  std::unordered_map<std::uint64_t, Client> clients_;
  std::map<std::uint32_t, Job> jobs_;
  std::uint32_t next_job_ = 0;
  Variables published_;
  std::string key_space_prefix_ = unique_prefix();

  static std::string unique_prefix();
};

}  // namespace weft::mpiexec
