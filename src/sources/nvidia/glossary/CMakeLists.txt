# What `warptape metrics` asks CUPTI. Names are checked and scheduled by the engines' own code.
add_library(wt_glossary STATIC glossary.c ../engines/metric_set.c ../engines/perf.c)
target_link_libraries(wt_glossary PUBLIC wt_config PRIVATE wt_doctor nvidia_headers)
target_link_libraries(warptape PRIVATE wt_glossary)
