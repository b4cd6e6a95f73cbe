/* MPI 4's second form of each call that takes a count, such as MPI_Send_c. */
#define LARGE_COUNTS

#include "collectives.c"
#include "files.c"
#include "messages.c"
#include "one_sided.c"
