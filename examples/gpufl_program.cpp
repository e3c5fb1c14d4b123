// A program written for gpufl. Nothing in it changes: it links warptape::gpufl in place of gpufl's library.
//
//     libraries=$(pkg-config --variable=libdir warptape-gpufl)
//     c++ gpufl_program.cpp $(pkg-config --cflags --libs warptape-gpufl) -Wl,-rpath,$libraries
//     ./a.out
//
// It leaves gpufl's logs in logs/demo.*.log, and a tape for `warptape report` in logs/demo.tape.
#include <chrono>
#include <thread>

#include <gpufl/gpufl.hpp>

// Kernels that are launched here belong to the scopes around the call.
static void work(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }

int main() {
    gpufl::InitOptions options;
    options.app_name = "demo";
    options.log_path = "logs/demo";
    options.sampling_auto_start = true;
    options.system_sample_rate_ms = 20;
    if (!gpufl::init(options)) return 1;

    for (int frame = 0; frame < 3; frame++) {
        GFL_SCOPE("frame") {
            GFL_SCOPE_TAGGED("blur", "radius 4", false) { work(10); }
            gpufl::monitor("sharpen", [] { work(5); });
        }
        gpufl::tick("frames");
    }
    GFL_BENCH("resize", gpufl::ScopeMeta().setRepeat(5).setWarmup(2)) { work(2); };

    gpufl::shutdown();
    gpufl::generateReport();
}
