#include <hip/hip_runtime_api.h>
#include <own.h>

#ifndef __HIP_PLATFORM_AMD__
#error "the plan's macros are not defined"
#endif

int answer(void);
int own_answer(void);

int both_answers(void) { return answer() + own_answer(); }
