#include "daemon/planner/graph/schedule_ledger.h"

#include "daemon/planner/numbers.h"

void ledger_reset(struct ledger *ledger)
{
    const struct graph *graph = ledger->graph;
    uint64_t at_start = 0, at_end = 0;
    ledger->live = 0;
    for (size_t i = 0; i < graph->buffer_count; i++) {
        const struct graph_buffer *buffer = &graph->buffers[i];
        struct account account = {
            .size = graph_owns_bytes(graph, i) ? buffer->size : 0,
            .finished = buffer->from_start,
            .unfinished = (uint32_t)mp_list_at(&graph->users, i).count + buffer->to_end,
        };
        ledger->accounts[i] = account;
        ledger->live += account.finished && account.unfinished ? account.size : 0;
        at_start += account.finished || !account.unfinished ? account.size : 0;
        at_end += buffer->to_end ? account.size : 0;
    }
    ledger->ends = larger(at_start, at_end);
}

static struct account *account_of(const struct ledger *ledger, uint32_t tensor)
{
    return &ledger->accounts[ledger->graph->buffers[tensor].base];
}

/* The bytes of the bases on one side of the usable pairs: 0 for outputs, 1 for inputs. */
static uint64_t side_bytes(struct ledger *ledger, struct mp_list pairs, size_t side)
{
    uint64_t bytes = 0;
    for (size_t k = 0; k < pairs.count; k += 2) {
        struct account *pair[] = {account_of(ledger, pairs.items[k]),
                                  account_of(ledger, pairs.items[k + 1])};
        if (pair[0] != pair[1] && pair[0]->finished == 0 && pair[1]->unfinished == 1 &&
            !pair[side]->counted) {
            pair[side]->counted = true;
            bytes += pair[side]->size;
        }
    }
    for (size_t k = side; k < pairs.count; k += 2)
        account_of(ledger, pairs.items[k])->counted = false;
    return bytes;
}

uint64_t ledger_saving(struct ledger *ledger, uint32_t op)
{
    struct mp_list pairs = mp_list_at(&ledger->graph->in_place, op);
    ledger->work += pairs.count;
    return pairs.count ? smaller(side_bytes(ledger, pairs, 0), side_bytes(ledger, pairs, 1)) : 0;
}

uint64_t ledger_run(struct ledger *ledger, uint32_t op)
{
    uint64_t saving = ledger_saving(ledger, op), during = ledger->live, freed = 0;
    struct mp_list bases = mp_list_at(&ledger->graph->uses, op);
    for (size_t k = 0; k < bases.count; k++) {
        struct account *account = &ledger->accounts[bases.items[k]];
        during += account->finished++ == 0 ? account->size : 0;
        freed += --account->unfinished == 0 ? account->size : 0;
    }
    ledger->live = during - freed;
    ledger->work += 1 + bases.count;
    return during - saving;
}

void ledger_undo(struct ledger *ledger, uint32_t op)
{
    MP_FOR_LIST (base, &ledger->graph->uses, op) {
        struct account *account = &ledger->accounts[base];
        ledger->live += account->unfinished++ == 0 ? account->size : 0;
        ledger->live -= --account->finished == 0 ? account->size : 0;
    }
}

uint64_t ledger_peak(struct ledger *ledger, const uint32_t *sequence)
{
    ledger_reset(ledger);
    uint64_t peak = ledger->ends;
    for (size_t i = 0; i < ledger->graph->op_count; i++)
        peak = larger(peak, ledger_run(ledger, sequence[i]));
    return peak;
}
