# The launcher: compiled once for a project, and linked into the extension of each module.

function(_cubinet_link_launcher target)
  if(NOT TARGET cubinet_launcher)
    _cubinet_add_launcher()
  endif()
  set_target_properties(${target} PROPERTIES
    C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION OFF SKIP_BUILD_RPATH ON INSTALL_RPATH "")
  # Link-time optimisation mishandles top-level assembly, which embeds the bundle.
  target_compile_options(${target} PRIVATE -fno-lto "-ffile-prefix-map=${CMAKE_BINARY_DIR}=.")
  target_link_options(${target} PRIVATE -Wl,--gc-sections -Wl,-z,noexecstack
    "SHELL:-Xlinker \"--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map\"")
  target_link_libraries(${target} PRIVATE
    -Wl,--whole-archive cubinet_launcher -Wl,--no-whole-archive -lm)  # "m" may be a target
  if(TARGET cubinet_old_dl)
    target_link_libraries(${target} PRIVATE cubinet_old_dl cubinet_old_pthread)
  else()
    target_link_libraries(${target} PRIVATE -ldl -pthread)
  endif()
endfunction()

function(_cubinet_add_launcher)
  _cubinet_ask_python(headers runtime)
  _cubinet_add_old_glibc()
  set(native "${runtime}/native")
  _cubinet_files(files "${native}" "*.[ch]")
  set(definitions Py_LIMITED_API=0x030B0000)
  if("$ENV{_CUBINET_BUILD_CHECK}")  # cubinet build --check. `files` goes into the cache's key.
    list(APPEND definitions CUBINET_CHECK)
  else()
    list(FILTER files EXCLUDE REGEX "^check/")
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/cubinet")

  # The cache spares each rebuild seconds of C, also for the many who have no ccache. Only
  # cubinet.backend's own project has it: another could change the flags after this call.
  if(CUBINET_LAUNCHER_CACHE AND CMAKE_BUILD_TYPE)
    _cubinet_launcher_key(key)
    _cubinet_fetch_launcher("${CUBINET_LAUNCHER_CACHE}" ${key} "${folder}/launcher-${key}.a")
    if(TARGET cubinet_launcher)
      return()
    endif()
  endif()

  list(TRANSFORM files PREPEND "${native}/")
  add_library(cubinet_launcher STATIC EXCLUDE_FROM_ALL ${files})
  set_target_properties(cubinet_launcher PROPERTIES
    C_STANDARD 11 C_EXTENSIONS ON C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON
    INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF ARCHIVE_OUTPUT_DIRECTORY "${folder}")
  target_include_directories(cubinet_launcher BEFORE PRIVATE "${native}")
  target_include_directories(cubinet_launcher SYSTEM PRIVATE "${headers}")
  target_compile_definitions(cubinet_launcher PRIVATE ${definitions})
  target_compile_options(cubinet_launcher PRIVATE
    -pthread -fno-lto -ffunction-sections -fdata-sections "-ffile-prefix-map=${CMAKE_BINARY_DIR}=."
    "-ffile-prefix-map=${headers}=python" "-ffile-prefix-map=${runtime}=cubinet_runtime")
  if(DEFINED key)
    add_custom_command(TARGET cubinet_launcher POST_BUILD VERBATIM COMMAND "${CMAKE_COMMAND}"
      "-Darchive=$<TARGET_FILE:cubinet_launcher>" "-Dcache=${CUBINET_LAUNCHER_CACHE}" "-Dkey=${key}"
      -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/store.cmake")
  endif()
endfunction()

# Sets the folders of Python.h and of the runtime's sources.
function(_cubinet_ask_python headers_variable runtime_variable)
  get_property(python GLOBAL PROPERTY cubinet_python)
  execute_process(COMMAND "${python}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/locate.py"
    OUTPUT_VARIABLE answer ERROR_VARIABLE refusal RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "cubinet cannot build with ${python} (it needs 3.11 or newer): ${refusal}")
  endif()
  string(REGEX MATCH "headers=([^\n]*)\nruntime=([^\n]*)\n" answer "${answer}")
  set(headers "${CMAKE_MATCH_1}")
  if(Python_INCLUDE_DIR)
    set(headers "${Python_INCLUDE_DIR}")
  endif()
  if(NOT EXISTS "${headers}/Python.h")
    message(FATAL_ERROR "${headers} has no Python.h. Install Python's headers, which Debian calls "
                        "python3-dev and Red Hat python3-devel.")
  endif()
  set(${headers_variable} "${headers}" PARENT_SCOPE)
  set(${runtime_variable} "${CMAKE_MATCH_2}" PARENT_SCOPE)
endfunction()

# Sets the processor that the C compiler builds for, by its name in a wheel's tag.
function(_cubinet_target_machine variable)
  _cubinet_target_triple(triple)
  string(REGEX REPLACE "-.*" "" machine "${triple}")
  string(REPLACE powerpc ppc machine "${machine}")
  set(${variable} "${machine}" PARENT_SCOPE)
endfunction()

function(_cubinet_target_triple variable)
  set(triple "${CMAKE_C_COMPILER_TARGET}")
  if(NOT triple)
    separate_arguments(arguments UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1}")
    execute_process(COMMAND "${CMAKE_C_COMPILER}" ${arguments} -dumpmachine
      OUTPUT_VARIABLE triple OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  endif()
  set(${variable} "${triple}" PARENT_SCOPE)
endfunction()

# Sets the sorted, relative paths of the files below a folder whose own name is no pattern.
function(_cubinet_files variable folder pattern)
  string(REGEX REPLACE "[][*?]" "[\\0]" literal "${folder}")
  file(GLOB_RECURSE files RELATIVE "${folder}" "${literal}/${pattern}")
  set(${variable} "${files}" PARENT_SCOPE)
endfunction()

# glibc 2.34 moved libdl and libpthread into libc. What is linked against it asks libc for their
# functions, and an older system refuses that. So link against stand-ins for the old libraries.
function(_cubinet_add_old_glibc)
  _cubinet_target_triple(triple)
  if(triple MATCHES "musl" OR NOT triple MATCHES "^(x86_64|aarch64|ppc64le|powerpc64le)-")
    return()
  endif()
  set(version GLIBC_2.17)
  if(triple MATCHES "^x86_64")
    set(version GLIBC_2.2.5)
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/cubinet")
  file(CONFIGURE OUTPUT "${folder}/glibc.map" CONTENT "${version} { global: dl*; pthread_*; };")
  foreach(library IN ITEMS dl.so.2 pthread.so.0)
    string(REGEX REPLACE "\\..*" "" stem ${library})
    add_library(cubinet_old_${stem} SHARED EXCLUDE_FROM_ALL
                "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/old_glibc/${stem}.c")
    set_target_properties(cubinet_old_${stem} PROPERTIES
      NO_SONAME ON C_VISIBILITY_PRESET default COMPILE_OPTIONS "" LINK_OPTIONS "" LINK_LIBRARIES ""
      LIBRARY_OUTPUT_DIRECTORY "${folder}")
    target_link_options(cubinet_old_${stem} PRIVATE -nostdlib -Wl,-soname,lib${library}
      "SHELL:-Xlinker \"--version-script=${folder}/glibc.map\"")
  endforeach()
endfunction()

# Sets a digest of all that decides the launcher's code. Reads _cubinet_add_launcher's variables.
function(_cubinet_launcher_key variable)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  set(text "$ENV{CPATH}|$ENV{C_INCLUDE_PATH}|$ENV{COMPILER_PATH}|$ENV{GCC_EXEC_PREFIX}")
  foreach(name IN ITEMS VERSION C_COMPILER C_COMPILER_ARG1 C_COMPILER_VERSION C_COMPILER_TARGET
                        C_COMPILER_LAUNCHER SYSROOT C_FLAGS C_FLAGS_${type})
    string(APPEND text "|${CMAKE_${name}}")
  endforeach()
  foreach(property IN ITEMS COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES)
    get_directory_property(value ${property})
    string(APPEND text "|${value}")
  endforeach()

  # An update of the compiler, the C library or Python shows in the dates of these.
  list(TRANSFORM CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES APPEND /features.h OUTPUT_VARIABLE libc)
  foreach(path IN LISTS libc ITEMS "${CMAKE_C_COMPILER}" "${CMAKE_LINKER}" "${headers}/Python.h")
    file(TIMESTAMP "${path}" time "%s" UTC)
    string(APPEND text "|${path}@${time}")
  endforeach()

  # What the flags mean today: -march=native on this node, a wrapper's own flags, a forced header.
  separate_arguments(flags UNIX_COMMAND
    "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${type}}")
  execute_process(COMMAND "${CMAKE_C_COMPILER}" ${flags} -E -P -dD -x c "${headers}/Python.h"
    WORKING_DIRECTORY "${CMAKE_BINARY_DIR}" OUTPUT_VARIABLE preprocessed ERROR_QUIET)
  string(APPEND text "|${preprocessed}")

  file(SHA256 "${CMAKE_CURRENT_FUNCTION_LIST_FILE}" digest)
  string(APPEND text "|${digest}")
  foreach(path IN LISTS files)
    file(SHA256 "${native}/${path}" digest)
    string(APPEND text "|${path}@${digest}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${native}/${path}")
  endforeach()
  string(SHA256 key "${text}")
  set(${variable} ${key} PARENT_SCOPE)
endfunction()

# Defines cubinet_launcher as a copy of the cache's, if that has a whole one. See store.cmake.
function(_cubinet_fetch_launcher cache key copy)
  _cubinet_files(entries "${cache}" "${key}-*.a")
  cmake_path(GET copy PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  foreach(entry IN LISTS entries)
    file(COPY_FILE "${cache}/${entry}" "${copy}" RESULT failure)
    if(NOT failure)
      file(SHA256 "${copy}" digest)
      if(entry STREQUAL "${key}-${digest}.a")
        add_library(cubinet_launcher STATIC IMPORTED GLOBAL)
        set_target_properties(cubinet_launcher PROPERTIES IMPORTED_LOCATION "${copy}")
        return()
      endif()
    endif()
  endforeach()
endfunction()
