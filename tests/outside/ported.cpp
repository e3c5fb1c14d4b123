// Written for gpufl. Logs one scope to the path that it is given, and prints a report, which takes all three libraries.
#include <gpufl/gpufl.hpp>

int main(int argc, char **argv) {
    gpufl::InitOptions options;
    options.app_name = "ported";
    options.log_path = argv[argc - 1];
    if (!gpufl::init(options)) return 1;
    GFL_SCOPE("outside") {}
    gpufl::shutdown();
    gpufl::generateReport();
}
