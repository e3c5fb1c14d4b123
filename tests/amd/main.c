/* Plays the scenes that its arguments name. With SCENES, HIP comes in later, as a library that the scenes need. */
#include <dlfcn.h>
#include <stdio.h>

void play_scene(const char *name);

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
#ifdef SCENES
    void (*const play)(const char *) = (void (*)(const char *))dlsym(dlopen(SCENES, RTLD_NOW), "play_scene");
#else
    void (*const play)(const char *) = play_scene;
#endif
    for (int i = 1; i < argc; i++) play(argv[i]);
    return 0;
}
