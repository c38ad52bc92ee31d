# Each NAME.proto becomes "schema/NAME.pb-c.h" and its C file, in the build folder.
find_program(PROTOC_C protoc-c REQUIRED)
file(GLOB schemas CONFIGURE_DEPENDS *.proto)
foreach(schema ${schemas})
  get_filename_component(name ${schema} NAME_WE)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb-c.c ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb-c.h)
  add_custom_command(
    OUTPUT ${generated}
    COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=${CMAKE_CURRENT_BINARY_DIR} ${schema}
    DEPENDS ${schema}
    VERBATIM)
  list(APPEND sources ${generated})
endforeach()

add_library(refold_schema STATIC ${sources})
target_include_directories(refold_schema SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(refold_schema PUBLIC PkgConfig::PROTOBUF_C)
