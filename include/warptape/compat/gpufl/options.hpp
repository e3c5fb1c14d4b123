// gpufl's options, those of 0.1.x and the later ones together. Include <gpufl/gpufl.hpp>.
#ifndef WARPTAPE_COMPAT_GPUFL_OPTIONS_HPP
#define WARPTAPE_COMPAT_GPUFL_OPTIONS_HPP

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace gpufl {

enum class BackendKind { Auto, Nvidia, Amd, None };

enum class ProfilingEngine {
    None,
    PcSampling,
    SassMetrics,
    RangeProfiler,
    PcSamplingWithSass,
    Monitor,
    Trace,
    PmSampling,
    RangeProfilerKernelReplay,
    Deep,
    Default, // what the variables or the file say, and otherwise Trace
};

// A field that differs from its default overrides the GPUFL_* variables and the configuration file.
struct InitOptions {
    std::string app_name = "gpufl";
    std::string log_path;
    int system_sample_rate_ms = 0;
    int kernel_sample_rate_ms = 0;
    BackendKind backend = BackendKind::Auto;
    bool sampling_auto_start = false;
    bool continuous_system_sampling = false;
    bool enable_kernel_details = false;
    bool enable_debug_output = false;
    bool enable_stack_trace = false;
    bool enable_source_collection = true;
    bool enable_external_correlation = true;
    bool enable_synchronization = true;
    bool enable_memory_tracking = false;
    bool enable_cuda_graphs_tracking = false;
    bool flush_logs_always = false;
    ProfilingEngine profiling_engine = ProfilingEngine::Default;
    bool deep_window_only = false;
    std::uint32_t pm_sampling_interval_us = 100;
    std::uint32_t pm_sampling_max_samples = 4096;
    std::string pm_sampling_preset = "overview";
    std::vector<std::string> pm_sampling_metrics;
    bool pm_sampling_scope_only = true;
    std::string config_file;
    std::string backend_url;
    std::string api_key;
    std::string api_path;
    std::string config_name;
    std::string remote_config;
    bool remote_upload = false;
    std::string analysis_id;
    int pass_index = -1;
    int pass_count = -1;
    bool enabled = true;
    std::string log_layout; // "flat" as in 0.1.x, or "session"
};

namespace detail {

inline InitOptions preset(ProfilingEngine engine, int sample_rate_ms) {
    InitOptions options;
    options.profiling_engine = engine;
    options.continuous_system_sampling = true;
    options.system_sample_rate_ms = sample_rate_ms;
    return options;
}

inline std::string spell(const std::string &value) { return value; }
inline std::string spell(bool value) { return value ? "true" : "false"; }
inline std::string spell(int value) { return std::to_string(value); }
inline std::string spell(std::uint32_t value) { return std::to_string(value); }

inline std::string spell(const std::vector<std::string> &values) {
    std::string list;
    for (const std::string &value : values) list += (list.empty() ? "" : ",") + value;
    return list;
}

template <typename Enum, std::size_t count> std::string name_of(Enum value, const char *const (&names)[count]) {
    const std::size_t index = static_cast<std::size_t>(value);
    return index < count ? names[index] : std::to_string(index);
}

inline std::string spell(BackendKind value) {
    static const char *const names[] = {"Auto", "Nvidia", "Amd", "None"};
    return name_of(value, names);
}

inline std::string spell(ProfilingEngine value) {
    static const char *const names[] = {"None",          "PcSampling",         "SassMetrics",
                                        "RangeProfiler", "PcSamplingWithSass", "Monitor",
                                        "Trace",         "PmSampling",         "RangeProfilerKernelReplay",
                                        "Deep"};
    return name_of(value, names);
}

inline std::vector<std::string> arguments_of(const InitOptions &options) {
    const InitOptions defaults;
    std::vector<std::string> arguments;
#define WT_GPUFL_PASS(field)                                                                                           \
    if (options.field != defaults.field) arguments.push_back(#field "=" + spell(options.field))
    WT_GPUFL_PASS(app_name);
    WT_GPUFL_PASS(log_path);
    WT_GPUFL_PASS(system_sample_rate_ms);
    WT_GPUFL_PASS(kernel_sample_rate_ms);
    WT_GPUFL_PASS(backend);
    WT_GPUFL_PASS(sampling_auto_start);
    WT_GPUFL_PASS(continuous_system_sampling);
    WT_GPUFL_PASS(enable_kernel_details);
    WT_GPUFL_PASS(enable_debug_output);
    WT_GPUFL_PASS(enable_stack_trace);
    WT_GPUFL_PASS(enable_source_collection);
    WT_GPUFL_PASS(enable_external_correlation);
    WT_GPUFL_PASS(enable_synchronization);
    WT_GPUFL_PASS(enable_memory_tracking);
    WT_GPUFL_PASS(enable_cuda_graphs_tracking);
    WT_GPUFL_PASS(flush_logs_always);
    WT_GPUFL_PASS(profiling_engine);
    WT_GPUFL_PASS(deep_window_only);
    WT_GPUFL_PASS(pm_sampling_interval_us);
    WT_GPUFL_PASS(pm_sampling_max_samples);
    WT_GPUFL_PASS(pm_sampling_preset);
    WT_GPUFL_PASS(pm_sampling_metrics);
    WT_GPUFL_PASS(pm_sampling_scope_only);
    WT_GPUFL_PASS(config_file);
    WT_GPUFL_PASS(backend_url);
    WT_GPUFL_PASS(api_key);
    WT_GPUFL_PASS(api_path);
    WT_GPUFL_PASS(config_name);
    WT_GPUFL_PASS(remote_config);
    WT_GPUFL_PASS(remote_upload);
    WT_GPUFL_PASS(analysis_id);
    WT_GPUFL_PASS(pass_index);
    WT_GPUFL_PASS(pass_count);
    WT_GPUFL_PASS(enabled);
    WT_GPUFL_PASS(log_layout);
#undef WT_GPUFL_PASS
    return arguments;
}

} // namespace detail

inline InitOptions injection_mode_default_options() {
    InitOptions options = detail::preset(ProfilingEngine::Trace, 100);
    options.enable_stack_trace = options.enable_memory_tracking = options.enable_cuda_graphs_tracking = true;
    return options;
}

inline InitOptions light_mode_default_options() { return detail::preset(ProfilingEngine::Trace, 500); }

inline InitOptions monitoring_mode_default_options() { return detail::preset(ProfilingEngine::Monitor, 250); }

struct UploadOptions {
    std::string log_path;
    std::string backend_url;
    std::string api_key;
    std::string api_path;
    int total_timeout_ms = 300000;
    int connect_timeout_ms = 10000;
    int read_timeout_ms = 30000;
    int max_retries = 1;
    int retry_delay_ms = 1000;
    std::string cursor_filename = ".gpufl-upload-cursor.json";
    bool report_progress = true;
    std::string session_id_filter;
    bool all_sessions = false;
    bool force = false;
};

struct UploadResult {
    bool success = false;
    std::size_t files_processed = 0;
    std::size_t files_skipped_by_cursor = 0;
    std::size_t events_uploaded = 0;
    std::size_t bytes_uploaded = 0;
    long long elapsed_ms = 0;
    std::vector<std::string> warnings;
    std::vector<std::string> spool_ids;
};

} // namespace gpufl

#endif
