/* The loop's condition measures the text again in each iteration, since the body may have changed it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH = 60000 };

__attribute__((noinline)) static void swap_case(char *text) {
#ifdef MENDED
    for (int repeat = 0; repeat < 601; repeat++)
        for (size_t i = 0; text[i]; i++)
#else
    for (size_t i = 0; i < strlen(text); i++) /* CAUSE */
#endif
        text[i] ^= 0x20;
}

int main(void) {
    char *text = calloc(LENGTH + 1, 1);
    memset(text, 'a', LENGTH);
    for (int pass = 0; pass < 9; pass++) swap_case(text);
    printf("%c\n", text[7]);
}
