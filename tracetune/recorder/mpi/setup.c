/* The tables of wrappers, and MPI's start and end. */
#include "wrappers.h"

#include <stdio.h>
#include <string.h>

extern const struct wrapper __start_tt_wrappers[], __stop_tt_wrappers[];
extern const struct wrapper __start_tt_timers[], __stop_tt_timers[];

static void find_real_functions(const struct wrapper *wrapper, const struct wrapper *end, void *library) {
    for (; wrapper < end; wrapper++) {
        char name[96];
        snprintf(name, sizeof name, "PMPI_%s", wrapper->name);
        void *function = dlsym(library, name);
        memcpy(wrapper->real, &function, sizeof function);
    }
}

static uintptr_t find_wrapper(const struct wrapper *wrapper, const struct wrapper *end, const char *name) {
    for (; wrapper < end; wrapper++)
        if (strcmp(wrapper->name, name) == 0) return *(void **)wrapper->real ? (uintptr_t)wrapper->function : 0;
    return 0;
}

/* Takes a name without "MPI_". Returns 0 if that function has no wrapper. */
EXPORT uintptr_t tracetune_mpi_wrapper(const char *name) {
    uintptr_t wrapper = find_wrapper(__start_tt_wrappers, __stop_tt_wrappers, name);
    return wrapper ? wrapper : find_wrapper(__start_tt_timers, __stop_tt_timers, name);
}

/* Returns whether this is the first time, because one way to initialise MPI may call the other. */
static int note_rank(void) {
    if (!tt_process || tt_process->rank >= 0) return 0;
    int rank;
    int size;
    prepare_ids();
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    tt_process->rank = rank;
    tt_process->ranks = size;
    return 1;
}

EXPORT void tracetune_attach_to_mpi(void *library) {
    find_real_functions(__start_tt_wrappers, __stop_tt_wrappers, library);
    find_real_functions(__start_tt_timers, __stop_tt_timers, library);
    const char *newer_call = "PMPI_Session_init";
    if (dlsym(library, newer_call) && !tracetune_mpi_wrapper(newer_call + strlen("PMPI_")))
        tt_note("The program's MPI is newer than the mpicc that was found, so some calls count as computation; "
                "name its own mpicc in MPICC");
    int has_begun = 0; /* A library's constructor may have come before ours. */
    PMPI_Initialized(&has_begun);
    if (has_begun) note_rank();
}

/* These do not use WRAP, because they have work to do even where the call is not recorded. */
#define WRAP_INIT(name, parameters, arguments) \
    static int (*real_##name) parameters; \
    static int wrap_##name parameters { \
        struct thread *thread = CALL(MPI_CALL, "MPI_" #name); \
        announce_rank(); \
        int result = real_##name arguments; \
        if (result == MPI_SUCCESS && note_rank()) compare_clocks_at_start(); \
        tt_return(thread); \
        return result; \
    } \
    REGISTER(tt_wrappers, name)
WRAP_INIT(Init, (int *count, char ***arguments), (count, arguments))
WRAP_INIT(Init_thread, (int *count, char ***arguments, int wanted, int *provided), (count, arguments, wanted, provided))

static int (*real_Finalize)(void);
static int wrap_Finalize(void) {
    struct thread *thread = CALL(MPI_CALL, "MPI_Finalize");
    compare_clocks_at_end();
    int result = real_Finalize();
    tt_return(thread);
    return result;
}
REGISTER(tt_wrappers, Finalize)
