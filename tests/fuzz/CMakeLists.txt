add_executable(text_fuzzer text_fuzzer.cpp mutator.cpp ../core/graph/random_ops.cpp)
target_link_libraries(text_fuzzer PRIVATE wf_partition wf_lower wf_codegen)
target_link_options(text_fuzzer PRIVATE -fsanitize=fuzzer)
