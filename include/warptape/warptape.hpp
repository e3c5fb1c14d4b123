// Guards for warptape's C API, which this header includes. C++11; link with -lwarptape.
#ifndef WARPTAPE_WARPTAPE_HPP
#define WARPTAPE_WARPTAPE_HPP

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "warptape.h"

namespace warptape {

// A scope that lasts as long as the guard. It belongs to its thread, and so cannot be moved.
class Scope {
  public:
    explicit Scope(const char *name, const char *tag = nullptr) noexcept : id_(wt_scope_begin(name, tag)) {}
    explicit Scope(const std::string &name, const char *tag = nullptr) noexcept : Scope(name.c_str(), tag) {}
    Scope(const std::string &name, const std::string &tag) noexcept : Scope(name.c_str(), tag.c_str()) {}
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope() { wt_scope_end(id_); }

  private:
    uint64_t id_;
};

// WT_SCOPE("forward"); opens a scope, with or without a tag, for the rest of its block. It is one declaration, so it
// takes no `else`, `break` or `continue` for its own.
#define WT_SCOPE(...) const ::warptape::Scope WT_DETAIL_NAME(__COUNTER__)(__VA_ARGS__)
#define WT_DETAIL_NAME(number) WT_DETAIL_JOIN(wt_scope_, number)
#define WT_DETAIL_JOIN(first, second) first##second

// A span that lasts until end(), or as long as the guard. It may be moved to another thread.
class Span {
  public:
    Span() noexcept = default;
    explicit Span(const char *name, const char *tag = nullptr) noexcept : id_(wt_span_begin(name, tag)) {}
    explicit Span(const std::string &name, const char *tag = nullptr) noexcept : Span(name.c_str(), tag) {}
    Span(const std::string &name, const std::string &tag) noexcept : Span(name.c_str(), tag.c_str()) {}
    Span(Span &&other) noexcept : id_(other.id_) { other.id_ = 0; }
    Span &operator=(Span &&other) noexcept {
        const uint64_t id = other.id_;
        other.id_ = 0;
        end();
        id_ = id;
        return *this;
    }
    ~Span() { end(); }

    // For wt_span_switch.
    uint64_t id() const noexcept { return id_; }
    void end() noexcept {
        if (id_) wt_span_end(id_);
        id_ = 0;
    }

  private:
    uint64_t id_ = 0;
};

#ifdef __cpp_exceptions

class Error : public std::runtime_error {
  public:
    Error(wt_error_code error_code, const char *message) : std::runtime_error(message), code_(error_code) {}
    wt_error_code code() const noexcept { return code_; }

  private:
    wt_error_code code_;
};

// Frees and throws what a function of the C API returned, unless that is null: check(wt_flush()).
inline void check(wt_error *failure) {
    const std::unique_ptr<wt_error, void (*)(wt_error *)> owner(failure, wt_error_free);
    if (failure) throw Error(failure->code, failure->message);
}

// Records until stop(), or as long as the guard lasts. The arguments are those of wt_start_options.
class Recording {
  public:
    explicit Recording(const std::string &output = "", const std::vector<std::string> &settings = {},
                       uint64_t flags = 0) {
        std::vector<const char *> texts;
        texts.reserve(settings.size() + 1);
        for (const std::string &setting : settings) texts.push_back(setting.c_str());
        texts.push_back(nullptr);
        wt_start_options options = {};
        options.size = sizeof options;
        options.output = output.empty() ? nullptr : output.c_str();
        options.settings = texts.data();
        options.flags = flags;
        check(wt_start(&options));
    }
    Recording(const Recording &) = delete;
    Recording &operator=(const Recording &) = delete;
    // It cannot report a failure, as stop() does.
    ~Recording() {
        if (running_) wt_error_free(wt_stop(nullptr));
    }

    wt_recording stop() {
        if (!running_) throw Error(WT_ERROR_STATE, "this recording has been stopped already");
        running_ = false;
        wt_recording result = {};
        result.size = sizeof result;
        check(wt_stop(&result));
        return result;
    }

  private:
    bool running_ = true;
};

#endif

} // namespace warptape

#endif
