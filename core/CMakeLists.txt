# The engine's objects. Every layer adds its own, and api/ links them into libweft.
add_library(weft_engine OBJECT
  os/cpu.cpp os/fd.cpp os/mapping.cpp os/membarrier.cpp os/resolve.cpp os/signalling.cpp
  base/delay.cpp base/error.cpp base/reactor.cpp base/settings.cpp base/spelling.cpp
  base/scattered.cpp base/thread_blocks.cpp
  thread/gate.cpp thread/thread_record.cpp
  worker/closing.cpp worker/connecting.cpp worker/credit.cpp worker/loopback.cpp worker/receiving.cpp
  worker/parting.cpp worker/sending.cpp worker/sleeping.cpp worker/uplink.cpp worker/worker_core.cpp
  worker/accessing.cpp worker/calling.cpp worker/composite.cpp worker/inbox.cpp worker/regions.cpp worker/replies.cpp
  worker/streams.cpp worker/timeline.cpp worker/timers.cpp
  wait/user_code.cpp wait/pacer.cpp wait/waiting.cpp
  control/doorway.cpp control/socket_link.cpp control/unix_link.cpp control/unix_network.cpp
  bootstrap/launcher.cpp bootstrap/pmi_client.cpp bootstrap/pmix_client.cpp bootstrap/pmix_library.cpp
  bootstrap/process_mapping.cpp
  service/calls.cpp service/control_message.cpp service/peers.cpp service/reception.cpp
  service/rounds.cpp service/service.cpp service/witness.cpp service/worker_table.cpp
  stalls/inquiry.cpp stalls/report.cpp
  layout/layout.cpp layout/packing.cpp layout/plan.cpp
  engine/context.cpp engine/engine.cpp
  group/active.cpp group/remote.cpp group/tasks.cpp
  group/joining.cpp group/processes.cpp service/switchboard.cpp worker/guest.cpp bootstrap/no_launcher.cpp
  group/connection.cpp group/endpoint.cpp group/group.cpp group/group_state.cpp group/request.cpp)
target_link_libraries(weft_engine PUBLIC weft_private Boost::headers fmt::fmt Threads::Threads)
# Only its headers: libpmix is loaded when a launcher speaks PMIx.
pkg_check_modules(pmix REQUIRED pmix>=3)
target_include_directories(weft_engine SYSTEM PRIVATE ${pmix_INCLUDE_DIRS})
target_link_libraries(weft_engine PUBLIC ${CMAKE_DL_LIBS})
# Joining neighbouring words into one vector load defeats store forwarding. The load then waits for every earlier store,
# among them those to a line that a peer holds, which costs a third of the message rate.
target_compile_options(weft_engine PRIVATE -fno-semantic-interposition -fno-tree-slp-vectorize)
set_source_files_properties(base/delay.cpp TARGET_DIRECTORY weft_engine
  PROPERTIES COMPILE_DEFINITIONS WEFT_HANDSHAKE_DELAYS=$<BOOL:${WEFT_HANDSHAKE_DELAYS}>)

file(RELATIVE_PATH bin_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_source_files_properties(bootstrap/no_launcher.cpp TARGET_DIRECTORY weft_engine
  PROPERTIES COMPILE_DEFINITIONS WEFT_BIN_FROM_LIB="${bin_from_lib}")

add_subdirectory(collectives)
