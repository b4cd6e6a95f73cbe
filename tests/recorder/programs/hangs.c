#include "common.h"

NOINLINE void hang(void) { pause(); }

int main(void) { hang(); }
