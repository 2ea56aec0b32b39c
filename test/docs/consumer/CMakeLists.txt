cmake_minimum_required(VERSION 3.25)
project(Consumer C CXX)

find_package(Weft REQUIRED)
add_executable(hello ${EXAMPLE})
target_link_libraries(hello PRIVATE weft::weft)

find_package(MPI 5.0 REQUIRED COMPONENTS C CXX)
add_executable(sum ${MPI_EXAMPLE})
target_link_libraries(sum PRIVATE MPI::MPI_C)
add_custom_target(run_sum ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:sum> > sum.out)
