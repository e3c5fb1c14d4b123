// Records one scope into the directory that it is given.
#include <cstdio>
#include <warptape/warptape.hpp>

int main(int argc, char **argv) try {
    warptape::Recording recording(argv[argc - 1]);
    { WT_SCOPE("outside"); }
    recording.stop();
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
