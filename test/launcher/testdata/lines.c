/* Prints numbered lines through stdio, pausing in between if asked to:
 * lines COUNT [PAUSE_EVERY MICROSECONDS]. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    for (int i = 1; i <= atoi(argv[1]); i++) {
        printf("rank %s line %d ends here\n", getenv("PMI_RANK"), i);
        if (argc > 3 && i % atoi(argv[2]) == 0)
            usleep(atoi(argv[3]));
    }
    return 0;
}
