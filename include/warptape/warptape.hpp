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
class scope {
  public:
    explicit scope(const char *name, const char *tag = nullptr) noexcept : id_(wt_scope_begin(name, tag)) {}
    explicit scope(const std::string &name) noexcept : scope(name.c_str()) {}
    scope(const std::string &name, const std::string &tag) noexcept : scope(name.c_str(), tag.c_str()) {}
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;
    ~scope() { wt_scope_end(id_); }

  private:
    uint64_t id_;
};

namespace detail {
struct block : scope {
    using scope::scope;
    explicit operator bool() const noexcept { return false; }
};
} // namespace detail

// Puts the statement or block that follows in a scope, with or without a tag:
//
//     WT_SCOPE("forward") { ... }
//
// An `else`, `break`, `continue` or `return` means what it would without the macro, though -Wall asks for braces
// around it in an `if` that has no `else`. No semicolon follows it: for the rest of a block, declare a warptape::scope.
#define WT_SCOPE(...) WT_DETAIL_SCOPE(__COUNTER__, __VA_ARGS__)
#define WT_DETAIL_SCOPE(number, ...) WT_DETAIL_NUMBERED_SCOPE(number, __VA_ARGS__)
#define WT_DETAIL_NUMBERED_SCOPE(number, ...)                                                                          \
    if (const ::warptape::detail::block wt_scope_##number{__VA_ARGS__})                                                \
        __builtin_unreachable();                                                                                       \
    else

// A span that lasts until end(), or as long as the guard. It may be moved to another thread.
class span {
  public:
    span() noexcept = default;
    explicit span(const char *name, const char *tag = nullptr) noexcept : id_(wt_span_begin(name, tag)) {}
    explicit span(const std::string &name) noexcept : span(name.c_str()) {}
    span(const std::string &name, const std::string &tag) noexcept : span(name.c_str(), tag.c_str()) {}
    span(span &&other) noexcept : id_(other.id_) { other.id_ = 0; }
    span &operator=(span &&other) noexcept {
        const uint64_t id = other.id_;
        other.id_ = 0;
        end();
        id_ = id;
        return *this;
    }
    ~span() { end(); }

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

class error : public std::runtime_error {
  public:
    error(wt_error_code error_code, const char *message) : std::runtime_error(message), code_(error_code) {}
    wt_error_code code() const noexcept { return code_; }

  private:
    wt_error_code code_;
};

// Frees and throws what a function of the C API returned, unless that is null: check(wt_flush()).
inline void check(wt_error *failure) {
    const std::unique_ptr<wt_error, void (*)(wt_error *)> owner(failure, wt_error_free);
    if (failure) throw error(failure->code, failure->message);
}

// Records until stop(), or as long as the guard lasts. The arguments are those of wt_start_options.
class recording {
  public:
    explicit recording(const std::string &output = "", const std::vector<std::string> &settings = {},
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
    recording(const recording &) = delete;
    recording &operator=(const recording &) = delete;
    // It cannot report a failure, as stop() does.
    ~recording() {
        if (running_) wt_error_free(wt_stop(nullptr));
    }

    wt_recording stop() {
        if (!running_) throw error(WT_ERROR_STATE, "this recording has been stopped already");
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
