/* The launcher of faults/, for use in the sandbox, where no process may change its user. */
#define main launch_as_nobody
#include "../faults/launch.c"
#undef main

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    for (;;) {
        int count = atoi(next_field());
        char *input = next_field(), *arguments[count + 1];
        for (int i = 0; i < count; i++) arguments[i] = next_field();
        arguments[count] = NULL;
        run(argv[1], arguments, input, atol(argv[2]));
    }
}
