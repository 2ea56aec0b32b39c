#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace weft::detail {

/// Data that different threads write stays this far apart: some processors fetch lines in pairs, and some have 128.
inline constexpr std::size_t separation_bytes = 128;

[[gnu::always_inline]] constexpr bool likely(bool condition) noexcept { return __builtin_expect(condition, true); }

/// Starts to fetch a line in order to write it. g++ would only do so for a -march that names the instruction, but every
/// x86-64 processor accepts it.
inline void prefetch_for_write(const void* line) noexcept {
#if defined(__x86_64__)
  asm("prefetchw (%0)" : : "r"(line));
#else
  __builtin_prefetch(line, 1);
#endif
}

/// Keeps the processor from starting what follows before it has finished what came before. It orders no memory.
inline void stop_speculation() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_lfence();
#elif defined(__aarch64__)
  asm volatile("isb" : : : "memory");
#endif
}

/// Tells the processor that this is a polling loop.
inline void cpu_relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// How many cores this process can count on, if it shares its host with `local_ranks - 1` others. Affinity and cgroup
/// quota are counted. Less than one means that ranks outnumber cores.
double core_share(int local_ranks);

/// The tightest CPU quota, in cores, of `group` and its ancestors in the cgroup tree (version 1 or 2) at `root`.
std::optional<double> cgroup_quota(const std::filesystem::path& root, std::filesystem::path group);

}  // namespace weft::detail
