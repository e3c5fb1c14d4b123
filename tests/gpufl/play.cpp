// Plays the script in its arguments on gpufl's API, the same on a GPU and on the stand-ins.
//
//     gpufl_play init app_name=a,log_path=b scope step '' { launch 3 } shutdown
//
// Each command has a fixed number of arguments, and some have a block in braces. A mistake ends it with status 99.
#include <gpufl.hpp>

#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <sstream>
#include <thread>

#include "../programs/quiet_fork.h"

namespace {

using Word = char **;

[[noreturn]] void fail(const std::string &what) {
    std::fprintf(stderr, "gpufl_play: %s\n", what.c_str());
    _exit(99);
}

template <typename Function, typename... Arguments> void call(const char *name, Arguments... arguments) {
    static void *const driver = dlopen("libcuda.so.1", RTLD_NOW);
    Function *const function = reinterpret_cast<Function *>(driver ? dlsym(driver, name) : nullptr);
    if (!function || function(arguments...) != CUDA_SUCCESS) fail(name);
}

#define CALL(name, ...) call<decltype(name)>(#name, __VA_ARGS__)

struct Gpu {
    CUcontext context;
    CUfunction kernel;
    CUdeviceptr memory;
};

Gpu start_gpu() {
    Gpu gpu = {};
    CUmodule module = nullptr;
    CALL(cuInit, 0U);
    CALL(cuDevicePrimaryCtxRetain, &gpu.context, 0);
    CALL(cuCtxSetCurrent, gpu.context);
    CALL(cuModuleLoadData, &module,
         ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry _Z4blurPfi(.param .u64 a) { ret; }\n");
    CALL(cuModuleGetFunction, &gpu.kernel, module, "_Z4blurPfi");
    CALL(cuMemAlloc_v2, &gpu.memory, size_t{4096});
    return gpu;
}

const Gpu &gpu() {
    static const Gpu started = start_gpu();
    CALL(cuCtxSetCurrent, started.context);
    return started;
}

std::uint64_t number(const char *word) { return std::strtoull(word, nullptr, 0); }

void launch(std::uint64_t times) {
    CUfunction kernel = gpu().kernel;
    std::uint64_t argument = 0;
    void *arguments[] = {&argument};
    while (times--) CALL(cuLaunchKernel, kernel, 64U, 2U, 1U, 128U, 1U, 1U, 256U, nullptr, +arguments, nullptr);
}

void transfer() {
    static const char bytes[1024] = "";
    CALL(cuMemcpyHtoD_v2, gpu().memory, +bytes, sizeof bytes);
    CALL(cuMemsetD8Async, gpu().memory, static_cast<unsigned char>(1), size_t{512}, nullptr);
}

// Through the C layer, which Python calls too.
void init(const char *list) {
    std::vector<std::string> texts;
    std::istringstream in(list);
    for (std::string text; std::getline(in, text, ',');) texts.push_back(text);
    std::vector<const char *> arguments(texts.size() + 1);
    for (size_t i = 0; i < texts.size(); i++) arguments[i] = texts[i].c_str();
    wt_error *error = wt_gpufl_init(arguments.data());
    std::printf("init %s\n", error ? error->message : wt_gpufl_is_running(nullptr) ? "running" : "off");
    wt_error_free(error);
}

void init_from_struct(const char *config_file, const char *rate) {
    gpufl::InitOptions options = gpufl::monitoring_mode_default_options();
    options.app_name = "struct";
    options.config_file = config_file;
    options.system_sample_rate_ms = static_cast<int>(std::strtol(rate, nullptr, 10));
    std::printf("init %d\n", gpufl::init(options));
}

void print_sessions(const char *logs) {
    char *text = nullptr;
    if (wt_gpufl_sessions(logs, &text)) fail("wt_gpufl_sessions");
    std::fputs(text, stdout);
    std::free(text);
}

void upload(const char *log_path, const char *url, const char *key) {
    gpufl::UploadOptions options;
    options.log_path = log_path;
    options.backend_url = url;
    options.api_key = key;
    const gpufl::UploadResult result = gpufl::uploadLogs(options);
    std::printf("upload %d %zu\n", result.success, result.files_processed);
}

// The compiler must not miss a result after the block.
int return_from_a_scope() {
    GFL_SCOPE("round") { return 0; }
}

void break_out_of_a_scope() {
    int rounds = return_from_a_scope();
    for (; rounds < 5; rounds++) {
        GFL_SCOPE("round") {
            if (rounds == 2) break;
        }
    }
    if (rounds < 0) GFL_SCOPE("never") {
        }
    else
        std::printf("rounds %d\n", rounds);
}

void in_child(const std::function<void()> &block) {
    const pid_t child = quiet_fork();
    if (child) {
        waitpid(child, nullptr, 0);
        return;
    }
    block();
    _exit(0);
}

using Block = const std::function<void()> &;

struct Command {
    int arguments;
    bool has_block;
    void (*run)(Word, Block);
};

// clang-format off
const std::map<std::string, Command> &commands() {
    static const std::map<std::string, Command> table = {
        {"init", {1, false, [](Word w, Block) { init(w[0]); }}},
        {"init-struct", {2, false, [](Word w, Block) { init_from_struct(w[0], w[1]); }}},
        {"shutdown", {0, false, [](Word, Block) { gpufl::shutdown(); }}},
        {"start", {1, false, [](Word w, Block) { GFL_SYSTEM_START(w[0]); }}},
        {"stop", {1, false, [](Word w, Block) { GFL_SYSTEM_STOP(w[0]); }}},
        {"scope", {2, true, [](Word w, Block block) { GFL_SCOPE_TAGGED(w[0], w[1], true) { block(); } }}},
        {"bench", {3, true, [](Word w, Block block) {
            GFL_BENCH(w[0], gpufl::ScopeMeta{}.setRepeat(number(w[1])).setWarmup(number(w[2]))) { block(); };
        }}},
        {"break", {0, false, [](Word, Block) { break_out_of_a_scope(); }}},
        {"push", {2, false, [](Word w, Block) { gpufl::pushExternalCorrelation(number(w[0]), number(w[1])); }}},
        {"pop", {1, false, [](Word w, Block) { gpufl::popExternalCorrelation(number(w[0])); }}},
        {"tick", {2, false, [](Word w, Block) { gpufl::tick(w[0], std::strtoll(w[1], nullptr, 10)); }}},
        {"window", {2, false, [](Word w, Block) { gpufl::deepWindow(std::strtoll(w[0], nullptr, 10), number(w[1])); }}},
        {"close", {0, false, [](Word, Block) { gpufl::deepWindowClose(); }}},
        {"active", {0, false, [](Word, Block) { std::printf("active %d\n", gpufl::deepWindowActive()); }}},
        {"report", {1, false, [](Word w, Block) { gpufl::generateReport(w[0]); }}},
        {"sessions", {1, false, [](Word w, Block) { print_sessions(w[0]); }}},
        {"upload", {3, false, [](Word w, Block) { upload(w[0], w[1], w[2]); }}},
        {"record", {0, false, [](Word, Block) { if (wt_start(nullptr)) fail("wt_start"); }}},
        {"flush", {0, false, [](Word, Block) { if (wt_flush()) fail("wt_flush"); }}},
        {"launch", {1, false, [](Word w, Block) { launch(number(w[0])); }}},
        {"transfer", {0, false, [](Word, Block) { transfer(); }}},
        {"sync", {0, false, [](Word, Block) { gpu(), call<CUresult()>("cuCtxSynchronize"); }}},
        {"repeat", {1, true, [](Word w, Block block) { for (auto n = number(w[0]); n; n--) block(); }}},
        {"thread", {0, true, [](Word, Block block) { std::thread(block).join(); }}},
        {"fork", {0, true, [](Word, Block block) { in_child(block); }}},
        {"sleep", {1, false, [](Word w, Block) { usleep(1000 * number(w[0])); }}},
        {"wait", {0, false, [](Word, Block) { std::puts("waiting"), (void)std::getchar(); }}},
    };
    return table;
}
// clang-format on

void play(Word word, Word end) {
    while (word < end) {
        const auto found = commands().find(*word);
        if (found == commands().end() || end - word <= found->second.arguments + found->second.has_block) fail(*word);
        const Command &command = found->second;
        Word arguments = word + 1, block = word += 1 + command.arguments;
        for (int depth = 0; command.has_block && word < end && (depth || word == block); word++)
            depth += (std::strcmp(*word, "{") == 0) - (std::strcmp(*word, "}") == 0);
        command.run(arguments, [=] { play(block + 1, word - 1); });
    }
}

} // namespace

int main(int argc, char **argv) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    play(argv + 1, argv + argc);
}
