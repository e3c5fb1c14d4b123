/* Takes the place of pthread_create in the tests that ThreadSanitizer leaves out, so that their list stays true. */
#include <stdio.h>
#include <stdlib.h>

int __wrap_pthread_create(void);

int __wrap_pthread_create(void) {
    fputs("This test starts a thread: take it off the list `threadless` in tests/unit/CMakeLists.txt\n", stderr);
    _Exit(1);
}
