#include "daemon/planner/shared/team.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

struct team {
    team_task *task;
    void *context;
    pthread_mutex_t mutex;
    pthread_cond_t round_began, round_ended;
    size_t count, started, ended; /* tasks of this round */
    bool disbanded;
    unsigned member_count;
    pthread_t members[];
};

/* With the mutex held. */
static void take_tasks(struct team *team)
{
    while (team->started < team->count) {
        size_t index = team->started++;
        pthread_mutex_unlock(&team->mutex);
        team->task(team->context, index);
        pthread_mutex_lock(&team->mutex);
        if (++team->ended == team->count)
            pthread_cond_signal(&team->round_ended);
    }
}

static void *serve(void *argument)
{
    struct team *team = argument;
    pthread_mutex_lock(&team->mutex);
    while (!team->disbanded) {
        if (team->started < team->count)
            take_tasks(team);
        else
            pthread_cond_wait(&team->round_began, &team->mutex);
    }
    pthread_mutex_unlock(&team->mutex);
    return NULL;
}

struct team *team_new(unsigned threads, team_task *task, void *context)
{
    struct team *team = calloc(1, sizeof *team + threads * sizeof *team->members);
    if (!team)
        return NULL;
    team->task = task;
    team->context = context;
    pthread_mutex_init(&team->mutex, NULL);
    pthread_cond_init(&team->round_began, NULL);
    pthread_cond_init(&team->round_ended, NULL);
    while (team->member_count + 1 < threads &&
           pthread_create(&team->members[team->member_count], NULL, serve, team) == 0)
        team->member_count++;
    return team;
}

void team_free(struct team *team)
{
    if (!team)
        return;
    pthread_mutex_lock(&team->mutex);
    team->disbanded = true;
    pthread_cond_broadcast(&team->round_began);
    pthread_mutex_unlock(&team->mutex);
    for (unsigned k = 0; k < team->member_count; k++)
        pthread_join(team->members[k], NULL);
    pthread_cond_destroy(&team->round_began);
    pthread_cond_destroy(&team->round_ended);
    pthread_mutex_destroy(&team->mutex);
    free(team);
}

void team_run(struct team *team, size_t count)
{
    pthread_mutex_lock(&team->mutex);
    team->count = count;
    team->started = team->ended = 0;
    pthread_cond_broadcast(&team->round_began);
    take_tasks(team);
    while (team->ended < count)
        pthread_cond_wait(&team->round_ended, &team->mutex);
    pthread_mutex_unlock(&team->mutex);
}
