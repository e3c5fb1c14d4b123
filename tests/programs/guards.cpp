// The C++ guards' control flow and errors. It records into its argument, and prints what it caught.
#include <cstdio>
#include <type_traits>
#include <utility>
#include <warptape/warptape.hpp>

static_assert(!std::is_move_constructible<warptape::Scope>::value, "a scope stays on its thread");
static_assert(!std::is_copy_constructible<warptape::Span>::value, "a span ends once");
static_assert(std::is_nothrow_move_constructible<warptape::Span>::value, "a vector can hold spans");

#define TWO_ON_ONE_LINE                                                                                                \
    WT_SCOPE("outer");                                                                                                 \
    WT_SCOPE(std::string("inner"), nullptr)

static void nest() {
    TWO_ON_ONE_LINE;
    WT_SCOPE("return");
}

static void use_control_flow() {
    for (int i = 0; i < 10; i++) {
        WT_SCOPE("loop", std::to_string(i));
        if (i == 1) continue;
        if (i == 3) break;
        if (i == 0)
            WT_SCOPE("then");
        else
            wt_mark("else");
    }
    nest();
    try {
        WT_SCOPE("throw");
        throw 1;
    } catch (int) {
        WT_SCOPE("caught");
    }
}

static void move_spans() {
    warptape::Span kept("replaced"), moved("moved", "tag");
    kept = std::move(moved);
    warptape::Span last(std::move(kept));
    last.end();
    last.end();
}

template <typename Action> static void attempt(Action action) {
    try {
        action();
    } catch (const warptape::Error &error) {
        std::printf("caught %d %s\n", error.code(), error.what());
    }
}

int main(int, char **argv) try {
    use_control_flow();
    attempt([&] { warptape::Recording wrong(argv[1], {"max-size=much"}); });
    {
        warptape::Recording recording(argv[1]);
        attempt([&] { warptape::Recording second(argv[1]); });
        use_control_flow();
        move_spans();
    }
    warptape::Recording first(argv[2]);
    first.stop();
    warptape::Recording second(argv[2]);
    attempt([&] { first.stop(); });
    return wt_is_recording(nullptr) ? 0 : 1;
} catch (...) {
    return 2;
}
