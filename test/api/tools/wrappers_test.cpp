#include "test/api/tools/launch.hpp"

namespace weft::test {
namespace {

const std::string prefix = std::filesystem::canonical(bin_dir).parent_path();
const CommandOptions no_overrides{.environment = {"MPI_CC", "MPICH_CC", "OMPI_CC", "MPI_CXX", "MPICH_CXX", "OMPI_CXX"}};

std::string output_of(const std::string& command) {
  const auto result = run_command(script(command), no_overrides);
  EXPECT_EQ(result.status, 0) << result;
  return result.out;
}

TEST(Wrappers, LinkOnlyWhenTheCompilerWould) {
  const auto compiles = HasSubstr(prefix + "/include");
  const auto links = AllOf(HasSubstr("-Wl,-rpath"), HasSubstr("-lmpi_abi"));
  for (const std::string flags : {"-cc=echo a.c", "-show", "-showme", "-link-info"}) {
    EXPECT_THAT(output_of("mpicc " + flags), AllOf(compiles, links));
  }
  for (const std::string flags : {"-c a.c", "-E a.c", "-S a.c", "-M a.c", "-v", "-compile-info", "--showme:compile"}) {
    EXPECT_THAT(output_of("mpicc -cc=echo " + flags), AllOf(compiles, Not(HasSubstr("-lmpi_abi"))));
  }
  EXPECT_THAT(output_of("mpicc -showme:link"), AllOf(links, Not(compiles)));
  expect_failure(run_command(script("mpicc -showme:all")), 2, "unknown option '-showme:all'");
}

TEST(Wrappers, TakeAnotherCompiler) {
  using testing::StartsWith;
  EXPECT_THAT(output_of("OMPI_CC=c mpicc -show"), StartsWith("c "));
  EXPECT_THAT(output_of("OMPI_CC=c MPICH_CC=b mpicc -show"), StartsWith("b "));
  EXPECT_THAT(output_of("MPICH_CXX=b MPI_CXX='ccache a' MPI_CC=c mpic++ -show"), StartsWith("ccache a "));
  EXPECT_THAT(output_of("MPI_CXX=a mpicxx -cxx=d -show"), StartsWith("d "));
}

TEST(Wrappers, KeepArgumentsAsText) {
  const std::string words = R"(-cc='printf <%s>' -c '-DA="x y"' '' '*' '$HOME `id` \' '-Ia b')";
  EXPECT_THAT(output_of("mpicc " + words), HasSubstr(R"(<-c><-DA="x y"><><*><$HOME `id` \><-Ia b>)"));
  EXPECT_EQ(output_of("eval \"$(mpicc -show " + words + ")\""), output_of("mpicc " + words));
}

// What AC_CHECK_FUNC and AC_CHECK_HEADER compile and link, with CC=mpicc.
TEST(Wrappers, PassTheChecksOfAutoconf) {
  const Scratch scratch;
  scratch.file("function.c", "char NAME(void);\nint main(void) { return NAME(); }\n");
  scratch.file("header.c", "#include <mpi.h>\n");
  const std::string steps = R"sh(set -e
      mpicc -o conftest -g -O2 -DNAME=MPI_Init function.c
      if mpicc -o conftest -g -O2 -DNAME=MPI_Absent function.c 2>/dev/null; then exit 9; fi
      mpicc -c header.c; mpicc -E header.c | grep -q MPI_Init; mpicc --version >/dev/null)sh";
  const auto result = run_command(script(steps), {.environment = no_overrides.environment, .directory = scratch.path});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.err, "");
}

// Weft's own MPI_Sendrecv and MPI_Barrier send too, and must not be counted.
TEST(Wrappers, BuildAProfilerThatSeesOnlyTheProgramsCalls) {
  const Scratch scratch;
  scratch.file("profiler.c", R"(#include <mpi.h>
      #include <stdio.h>
      static int sends;
      int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request* request) {
        ++sends;
        return PMPI_Isend(data, count, type, to, tag, comm, request);
      }
      int MPI_Finalize(void) {
        printf("%d sent\n", sends);
        return PMPI_Finalize();
      })");
  scratch.file("user.c", R"(#include <mpi.h>
      int main(void) {
        int out = 7, in = 0;
        MPI_Request request;
        MPI_Init(0, 0);
        MPI_Isend(&out, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
        MPI_Sendrecv(&out, 1, MPI_INT, MPI_PROC_NULL, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
        return MPI_Finalize() + (in != out);
      })");
  const std::string steps = R"sh(set -e
      mpicc -shared -fPIC -fvisibility=hidden profiler.c -o libprofiler.so
      mpicc user.c -L. -lprofiler -Wl,-rpath,"$PWD" -o user
      mpiexec -n 2 ./user)sh";
  const auto result = run_command(script(steps), {.environment = no_overrides.environment, .directory = scratch.path});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, "1 sent\n1 sent\n");
}

// The library is a stand-in, so that a program can only work by using the moved prefix.
TEST(Wrappers, BuildFromAMovedPrefixDirectlyAndForFindMpi) {
  const Scratch scratch;
  scratch.file("mpi.h",
               "#define MPI_VERSION 5\n#define MPI_SUBVERSION 0\nint MPI_Init(int*, char***), MPI_Finalize(void);\n");
  scratch.file("library.c", "int MPI_Init(int* c, char*** v) { return 0; }\nint MPI_Finalize(void) { return 42; }\n");
  scratch.file("user.c", "#include <mpi.h>\nint main(void) { return MPI_Finalize() != 42; }\n");
  scratch.file("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.25)
      project(User C)
      find_package(MPI REQUIRED)
      add_executable(found user.c)
      target_link_libraries(found MPI::MPI_C))");
  const std::string steps = R"sh(set -e
      mkdir -p 'new home/bin'; cp "$1/mpicc" "$1/mpiexec" 'new home/bin'; ln -s 'new home/bin/mpicc' linked
      eval "include=$(./linked -showme:incdirs) lib=$(./linked -showme:libdirs)"
      mkdir -p "$include" "$lib"; mv mpi.h "$include"
      export CC=$(mpicc -show | cut -d' ' -f1) CFLAGS=$(mpicc -show | grep -o -e '-fsanitize=[^ ]*')
      $CC -shared -fPIC library.c -o "$lib/libmpi_abi.so"
      ./linked user.c -o direct; ./direct
      cmake -B build -DMPI_HOME="$PWD/new home"; cmake --build build; build/found)sh";
  const auto result = run_command(script(steps), {.environment = no_overrides.environment, .directory = scratch.path});
  EXPECT_EQ(result.status, 0) << result;
}

}  // namespace
}  // namespace weft::test
