/* Every call of mpi.h that has no wrapper of its own is at least timed. recorder/mpi_calls.py writes their list. */
#include "wrappers.h"

/* MPI's arguments are all integers or pointers, so the list passes each on as a word. */
#define TIMED(name, parameters, arguments) WRAP_IN(tt_timers, name, parameters, arguments, NOTHING, NOTHING)
/* A new communicator must get its id in the same order on all ranks. */
#define MAKES_COMMUNICATOR(name, parameters, arguments, comm) \
    WRAP_IN(tt_timers, name, parameters, arguments, NOTHING, communicator_id(*(MPI_Comm *)comm))

#include "declared_calls.h"
