weir_add_job(windowed_count windowed_count.cc)
