#include "daemon/memory/memory.h"

bool memory_init(struct memory *memory, uv_loop_t *loop, const struct settings *settings)
{
    *memory = (struct memory){loop, settings, .idle.data = memory};
    uv_timer_init(loop, &memory->idle);
    uv_timer_init(loop, &memory->sweep);
    memory->sweep.data = memory;
    return pager_init(&memory->pager, loop);
}
