/* What both OpenMP run-times' events come to. */
#include "runtime.h"

void *tt_next(const char *name, uintptr_t caller, void **remembered);

/* Returns the team's number in this process, or 0 if it is not recorded. */
uint64_t tt_fork(unsigned threads, uintptr_t caller, uintptr_t sp);
void tt_join(uint64_t team);
void tt_begin_team(uint64_t team, uintptr_t at);
void tt_end_team(uint64_t team);
void tt_begin_task(uintptr_t at);
void tt_end_task(void);
void tt_begin_critical(uintptr_t lock, uintptr_t at);
void tt_end_critical(uintptr_t lock);
