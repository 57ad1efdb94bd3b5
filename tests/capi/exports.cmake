# The library exports exactly the header's functions, destroys nothing at exit, and needs only the C
# and C++ runtimes.
# Run with -DHEADER=... -DLIBRARY=... -DNM=... -DOBJDUMP=... -DVERSION=... -P.

file(READ ${HEADER} header)
string(REGEX MATCHALL "\nWF_API [^(]+" declared "${header}")
list(TRANSFORM declared REPLACE ".* " "")

execute_process(COMMAND ${NM} --dynamic --defined-only --format=posix ${LIBRARY}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${symbols}")
list(TRANSFORM exported REPLACE " .*" "")

set(missing ${declared})
list(REMOVE_ITEM missing ${exported})
set(extra ${exported})
list(REMOVE_ITEM extra ${declared})
if(missing OR extra OR NOT declared)
  message(FATAL_ERROR "declared and not exported: ${missing}\nexported and not declared: ${extra}")
endif()

# Other threads may be inside the library while the process exits.
execute_process(COMMAND ${NM} --dynamic --undefined-only ${LIBRARY}
                OUTPUT_VARIABLE imported COMMAND_ERROR_IS_FATAL ANY)
if(imported MATCHES "__cxa_atexit")
  message(FATAL_ERROR "a static object has a destructor; make it constexpr, or make it with new")
endif()

execute_process(COMMAND ${OBJDUMP} --private-headers ${LIBRARY}
                OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "NEEDED +[^\n]+" needed "${headers}")
list(FILTER needed EXCLUDE REGEX " (ld-linux.*|lib(c|m|dl|pthread|gcc_s|stdc\\+\\+))\\.so")
if(NOT FFI MATCHES "\\.a$")
  list(FILTER needed EXCLUDE REGEX " libffi\\.so")
endif()
if(needed)
  message(FATAL_ERROR "more than the C and C++ runtimes: ${needed}")
endif()
if(NOT headers MATCHES "SONAME +libwarpfuse\\.so\\.0\n")
  message(FATAL_ERROR "the soname is not libwarpfuse.so.0, by which built programs find the library")
endif()

string(REGEX MATCHALL "#define WF_VERSION_[A-Z]+ [0-9]+" parts "${header}")
list(TRANSFORM parts REPLACE ".* " "")
list(JOIN parts . version)
if(NOT version STREQUAL VERSION)
  message(FATAL_ERROR "the header has version ${version}, and the packages have ${VERSION}")
endif()
