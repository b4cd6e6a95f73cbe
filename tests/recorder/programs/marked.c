#include <tracetune.h>

#include "common.h"

int main(void) {
    tracetune_begin("hot");
    spin(9e7);
    tracetune_end();
}
