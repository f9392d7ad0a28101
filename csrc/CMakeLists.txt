cmake_minimum_required(VERSION 3.24)
project(sampan LANGUAGES CXX)

option(SAMPAN_WERROR "Treat warnings as errors" OFF)
option(SAMPAN_AVX512 "Build the AVX-512 library, which processors that have it need" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${SAMPAN_WERROR})
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
add_compile_options(-Wall -Wextra)
# Vectors of comparisons combine with & and |, which Clang takes for a slip in a condition.
add_compile_options($<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-conditional-parentheses>)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

set(destination sampan/kernels)

# Memory, threads and the kernel registry, which everything below shares.
find_package(Threads REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS runtime/*.cpp data/*.cpp)
add_library(sampan_runtime SHARED ${sources})
target_link_libraries(sampan_runtime PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS sampan_runtime LIBRARY DESTINATION ${destination})

# One library per instruction set. Only the chosen one is loaded, so the linker can never hand
# a processor the AVX-512 copy of an inline function.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS cpu/*.cpp)
function(add_kernels isa)
  add_library(sampan_${isa} MODULE ${kernel_sources})
  target_compile_options(sampan_${isa} PRIVATE ${ARGN} -ffp-contract=fast -fno-math-errno)
  target_precompile_headers(sampan_${isa} PRIVATE cpu/simd/vector_types.h runtime/kernel.h
                            runtime/parallel.h <array> <cmath> <numbers>)
  target_link_libraries(sampan_${isa} PRIVATE sampan_runtime)
  install(TARGETS sampan_${isa} LIBRARY DESTINATION ${destination})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(baseline)
  add_kernels(avx2 -mavx2 -mfma -mf16c)
  if(SAMPAN_AVX512)
    add_kernels(avx512 -mavx2 -mfma -mf16c -mavx512f -mavx512dq -mavx512bw -mavx512vl)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_kernels(neon)
else()
  add_kernels(baseline)
endif()

# NVRTC compiles these when a GPU first needs them.
install(DIRECTORY cuda DESTINATION ${destination})

# The tensor type, op dispatch and the tape.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS python/*.cpp)
pybind11_add_module(_native NO_EXTRAS ${sources})
# pybind11's templates cost more to compile than any of these files, so they are compiled as one.
set_target_properties(_native PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(_native PRIVATE sampan_runtime)
install(TARGETS _native LIBRARY DESTINATION ${destination})
