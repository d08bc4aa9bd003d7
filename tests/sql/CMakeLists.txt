weir_test(job_text_test SOURCES job_text_test.cc PRIVATE weir_sql weir_connectors)
