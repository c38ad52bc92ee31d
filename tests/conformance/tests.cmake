# Not a test by itself: tests/peers/with_onnx/test_conformance.py gives it the backend tests that the onnx package carries.
add_executable(conformance ${CMAKE_CURRENT_LIST_DIR}/conformance.c ${CMAKE_CURRENT_LIST_DIR}/case_data.c)
target_link_libraries(conformance PRIVATE refold_test_support)
