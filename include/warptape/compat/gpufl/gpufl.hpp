// gpufl's C++ API on top of warptape, for C++11 and later. Link warptape::gpufl; docs/gpufl.md is the guide.
// As in gpufl, a failure is a false result or a line on stderr, and never an exception.
#ifndef WARPTAPE_COMPAT_GPUFL_GPUFL_HPP
#define WARPTAPE_COMPAT_GPUFL_GPUFL_HPP

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <utility>

#include "../../gpufl.h"
#include "options.hpp"

namespace gpufl {

namespace detail {

// Frees the error.
inline bool succeeded(wt_error *error, const char *function) {
    if (!error) return true;
    std::fprintf(stderr, "warptape: gpufl::%s: %s\n", function, error->message);
    wt_error_free(error);
    return false;
}

inline std::uint64_t nanoseconds(std::int64_t ms) {
    const std::int64_t most_ms = INT64_MAX / 1000000;
    return ms <= 0 ? 0 : static_cast<std::uint64_t>(ms < most_ms ? ms : most_ms) * 1000000;
}

// Frees the text.
inline std::vector<std::string> lines_of(char *text) {
    const std::unique_ptr<char, void (*)(void *)> owner(text, std::free);
    std::vector<std::string> lines;
    for (const char *at = text, *end; (end = std::strchr(at, '\n')); at = end + 1) lines.emplace_back(at, end);
    return lines;
}

} // namespace detail

// ---- Sessions ----

// True also without a GPU. False if it is disabled, or an option is wrong.
inline bool init(const InitOptions &options) {
    const std::vector<std::string> arguments = detail::arguments_of(options);
    std::vector<const char *> list;
    list.reserve(arguments.size() + 1);
    for (const std::string &argument : arguments) list.push_back(argument.c_str());
    list.push_back(nullptr);
    return detail::succeeded(wt_gpufl_init(list.data()), "init") && wt_gpufl_is_running(nullptr);
}

inline void shutdown() { detail::succeeded(wt_gpufl_shutdown(), "shutdown"); }

inline void systemStart(const std::string &name = "system") { wt_gpufl_system_start(name.c_str()); }
inline void systemStop(const std::string &name = "system") { wt_gpufl_system_stop(name.c_str()); }

// Reports the latest session, after its shutdown. Without a path it prints.
inline void generateReport(const std::string &output_path = "") {
    wt_gpufl_session session = {sizeof(wt_gpufl_session), "", "", "", false, false};
    if (wt_gpufl_is_running(&session) || !*session.id) {
        std::fputs("warptape: gpufl::generateReport: no session has ended: gpufl is disabled, or this comes before "
                   "init or shutdown\n",
                   stderr);
        return;
    }
    char *text = nullptr;
    if (!detail::succeeded(wt_gpufl_report(session.base, session.id, 10, &text), "generateReport")) return;
    const std::unique_ptr<char, void (*)(void *)> owner(text, std::free);
    std::FILE *out = output_path.empty() ? stdout : std::fopen(output_path.c_str(), "w");
    const bool written = out && std::fputs(text, out) >= 0;
    if (!out || (out == stdout ? std::fflush(out) : std::fclose(out)) != 0 || !written)
        std::perror(("warptape: gpufl::generateReport: cannot write " + output_path).c_str());
}

inline UploadResult uploadLogs(const UploadOptions &options) {
    const auto count = [](int value) { return static_cast<std::uint64_t>(value > 0 ? value : 0); };
    const wt_gpufl_upload upload = {sizeof(wt_gpufl_upload),
                                    options.log_path.c_str(),
                                    options.backend_url.c_str(),
                                    options.api_key.c_str(),
                                    options.api_path.c_str(),
                                    options.cursor_filename.c_str(),
                                    options.session_id_filter.c_str(),
                                    count(options.total_timeout_ms),
                                    count(options.connect_timeout_ms),
                                    count(options.read_timeout_ms),
                                    count(options.max_retries),
                                    count(options.retry_delay_ms),
                                    options.all_sessions,
                                    options.force,
                                    options.report_progress};
    wt_gpufl_uploaded done = {sizeof(wt_gpufl_uploaded), false, 0, 0, 0, 0, 0, nullptr, nullptr};
    const std::unique_ptr<wt_error, void (*)(wt_error *)> error(wt_gpufl_upload_logs(&upload, &done), wt_error_free);
    UploadResult result;
    result.success = done.success;
    result.files_processed = done.files_processed;
    result.files_skipped_by_cursor = done.files_skipped_by_cursor;
    result.events_uploaded = done.events_uploaded;
    result.bytes_uploaded = done.bytes_uploaded;
    result.elapsed_ms = static_cast<long long>(done.elapsed_ms);
    result.warnings = error ? std::vector<std::string>{error->message} : detail::lines_of(done.warnings);
    if (!error) result.spool_ids = detail::lines_of(done.spool_ids);
    for (const std::string &warning : result.warnings)
        std::fprintf(stderr, "warptape: gpufl::uploadLogs: %s\n", warning.c_str());
    return result;
}

struct BackendProbeResult {
    bool available;
    std::string reason;
};

inline BackendProbeResult probeNvml() {
    const std::unique_ptr<wt_error, void (*)(wt_error *)> obstacle(wt_gpu_check(), wt_error_free);
    return BackendProbeResult{!obstacle, obstacle ? obstacle->message : ""};
}

inline BackendProbeResult probeRocm() {
    std::FILE *const driver = std::fopen("/sys/class/kfd/kfd/dev", "r");
    if (!driver) return BackendProbeResult{false, "AMD's driver is not loaded"};
    std::fclose(driver);
    return BackendProbeResult{true, ""};
}

// ---- Scopes ----

struct ScopeMeta {
    // NOLINTBEGIN(misc-non-private-member-variables-in-classes): programs set them either way
    std::string tag;
    std::uint32_t repeat = 0;
    std::uint32_t warmup = 0;
    // NOLINTEND(misc-non-private-member-variables-in-classes)

    ScopeMeta &setTag(std::string value) {
        tag = std::move(value);
        return *this;
    }
    ScopeMeta &setRepeat(std::uint32_t value) {
        repeat = value;
        return *this;
    }
    ScopeMeta &setWarmup(std::uint32_t value) {
        warmup = value;
        return *this;
    }
};

class ScopedMonitor {
  public:
    explicit ScopedMonitor(const std::string &name, bool /*deep_profiling*/ = false) : ScopedMonitor(name, "") {}
    // Without this one, a literal tag would be taken for the bool.
    ScopedMonitor(const std::string &name, const char *tag, bool /*deep_profiling*/ = false)
        : scope_(wt_gpufl_scope_begin(name.c_str(), tag, 0, 0)) {}
    ScopedMonitor(const std::string &name, const std::string &tag, bool /*deep_profiling*/ = false)
        : ScopedMonitor(name, tag.c_str()) {}
    ScopedMonitor(const std::string &name, const ScopeMeta &meta)
        : scope_(wt_gpufl_scope_begin(name.c_str(), meta.tag.c_str(), meta.repeat, meta.warmup)) {}
    ScopedMonitor(const ScopedMonitor &) = delete;
    ScopedMonitor &operator=(const ScopedMonitor &) = delete;
    ~ScopedMonitor() { wt_gpufl_scope_end(scope_); }

  private:
    std::uint64_t scope_;
};

inline void monitor(const std::string &name, const std::string &tag, const std::function<void()> &body) {
    const ScopedMonitor scope(name, tag);
    body();
}

inline void monitor(const std::string &name, const std::function<void()> &body) { monitor(name, "", body); }

namespace detail {

// For GFL_SCOPE's `if`.
struct Block : ScopedMonitor {
    using ScopedMonitor::ScopedMonitor;
    explicit operator bool() const { return false; }
};

struct Bench {
    std::string name;
    ScopeMeta meta;

    template <typename Body> void operator<<(Body body) const {
        if (meta.warmup) run(name + "_warmup", ScopeMeta().setTag(meta.tag).setRepeat(meta.warmup), body);
        run(name, meta, body);
    }

    template <typename Body> static void run(const std::string &name, const ScopeMeta &meta, Body &body) {
        const ScopedMonitor scope(name, meta);
        for (std::uint32_t round = 0; round < meta.repeat; round++) body();
    }
};

} // namespace detail

inline void pushExternalCorrelation(std::uint32_t kind, std::uint64_t id) { wt_gpufl_external_push(kind, id); }
inline void popExternalCorrelation(std::uint32_t kind) { wt_gpufl_external_pop(kind); }

// ---- Deep windows and counters ----

// 0 is no bound.
struct DeepWindowSpec {
    std::int64_t max_duration_ms = 0;
    std::uint64_t max_launches = 0;
    std::int64_t cooldown_ms = 0;
};

inline void deepWindow(const DeepWindowSpec &spec) {
    wt_gpufl_window_open(detail::nanoseconds(spec.max_duration_ms), spec.max_launches,
                         detail::nanoseconds(spec.cooldown_ms));
}

inline void deepWindow(std::int64_t max_duration_ms, std::uint64_t max_launches = 0) {
    wt_gpufl_window_open(detail::nanoseconds(max_duration_ms), max_launches, 0);
}

inline void deepWindowClose() { wt_gpufl_window_close(); }
inline bool deepWindowActive() { return wt_gpufl_window_is_open(); }

class Counter {
  public:
    Counter() = default;
    explicit Counter(const std::string &name) : number_(wt_gpufl_counter_find(name.c_str())) {}

    void add(std::int64_t amount = 1) const { wt_gpufl_counter_add(number_, amount); }
    bool valid() const { return number_ != 0; }

  private:
    std::uint32_t number_ = 0;
};

inline Counter counter(const std::string &name) { return Counter(name); }
inline void tick(const std::string &name, std::int64_t amount = 1) { Counter(name).add(amount); }

} // namespace gpufl

#define WT_GPUFL_JOIN_(first, second) first##second
#define WT_GPUFL_JOIN(first, second) WT_GPUFL_JOIN_(first, second)
// No loop, so that `break` and `continue` reach the caller's own. The block is the `else`, so that an `else` after it
// is the caller's too, and the compiler sees that a `return` inside it is always reached.
#define WT_GPUFL_BLOCK(...)                                                                                            \
    if (const ::gpufl::detail::Block WT_GPUFL_JOIN(wt_gpufl_scope_, __COUNTER__){__VA_ARGS__})                         \
        __builtin_unreachable();                                                                                       \
    else

#define GFL_SCOPE(name) WT_GPUFL_BLOCK(name)
#define GFL_SCOPE_TAGGED(name, ...) WT_GPUFL_BLOCK(name, __VA_ARGS__)
// The block that follows ends in a semicolon.
#define GFL_BENCH(name, ...) ::gpufl::detail::Bench{name, __VA_ARGS__} << [&]()
#define GFL_SYSTEM_START(name) ::gpufl::systemStart(name)
#define GFL_SYSTEM_STOP(name) ::gpufl::systemStop(name)

#endif
