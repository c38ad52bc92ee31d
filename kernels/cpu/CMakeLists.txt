refold_part(cpu kernels/cpu USES refold_op)
# The general kernels rely on the vectorizer. No option here changes a result.
set(math_options -fno-math-errno -fno-trapping-math)
target_compile_options(refold_cpu PRIVATE ${math_options} -ftree-vectorize)

# fast/simd/variant.c is the portable variant as part of the library, and is compiled again for each instruction set.
function(refold_simd_variant name)
  add_library(refold_simd_${name} OBJECT fast/simd/variant.c fast/simd/images/variant.c)
  target_include_directories(refold_simd_${name} PRIVATE "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}")
  target_compile_definitions(refold_simd_${name} PRIVATE SIMD_VARIANT=simd_${name})
  target_compile_options(refold_simd_${name} PRIVATE ${math_options} ${ARGN})
  target_sources(refold_cpu PRIVATE $<TARGET_OBJECTS:refold_simd_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  refold_simd_variant(avx2 -mavx2 -mfma)
  refold_simd_variant(avx512 -mavx512f -mfma)
endif()
