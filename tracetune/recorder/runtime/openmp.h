/* The events of OpenMP. gomp.c reports them for GCC's run-time, and ompt.c for LLVM's.
 * `address` is a place in the construct's code, from which the reader takes its file and line. */
#ifndef TRACETUNE_OPENMP_H
#define TRACETUNE_OPENMP_H

#include "runtime.h"

/* Returns the team's number in this process, or 0 if it is not recorded. The next three accept that 0. */
uint64_t tt_fork(unsigned threads, uintptr_t caller, uintptr_t sp);
void tt_join(uint64_t team);
void tt_begin_team(uint64_t team, uintptr_t address);
void tt_end_team(uint64_t team);

void tt_begin_task(uintptr_t address);
void tt_end_task(void);

/* A loop, sections, or a single or master block. They cannot nest, so each also ends the one before, as a barrier does.
 * That is all that ends a single block of GCC's. Without a `caller`, the construct is all of its parallel region. */
void tt_begin_construct(enum subject, uintptr_t address, uintptr_t caller, uintptr_t sp);
void tt_end_construct(void);

/* The first follows a tt_call for the waiting, and the second returns from that call. They serve `ordered` too. */
void tt_begin_critical(enum subject body, uintptr_t lock, uintptr_t address);
void tt_end_critical(uintptr_t lock);

#endif
