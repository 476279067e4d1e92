#include "daemon/reload.h"

#include "daemon/base/allocate.h"
#include "daemon/base/log.h"
#include "daemon/memory/warm.h"
#include "daemon/state/account.h"

#include <stdlib.h>

struct reload {
    struct job job;
    struct thread_share share;
    struct daemon *daemon;
    struct settings settings;
    bool loaded;
    struct mp_error error;
};

static bool load(struct job *job)
{
    struct reload *self = CONTAINER_OF(job, struct reload, job);
    self->loaded = settings_load(&self->settings, &self->daemon->arguments.source, &self->error);
    return true;
}

static void apply(struct job *job)
{
    struct reload *self = CONTAINER_OF(job, struct reload, job);
    struct daemon *daemon = self->daemon;
    if (self->loaded) {
        settings_clear(&daemon->settings);
        daemon->settings = self->settings;
        warm_follow_settings(&daemon->memory);
        daemon->state.limits_changed = true;
        gate_admit(&daemon->plans.gate);
        for (struct account *account = daemon->state.accounts; account; account = account->hh.next)
            plan_store_expire(&account->plans);
        log_line(LOG_INFO, "reloaded the settings");
    } else {
        settings_clear(&self->settings);
        log_line(LOG_ERR, "%s; the old settings stay", self->error.message);
    }
    free(self);
    /* The file may have changed again while it was being read. */
    bool again = daemon->reloads_wanted > 1;
    daemon->reloads_wanted = 0;
    if (again)
        reload_settings(daemon);
}

void reload_settings(struct daemon *daemon)
{
    if (daemon->reloads_wanted++ > 0)
        return;
    struct reload *self = must_allocate(sizeof *self);
    self->job.step = load;
    self->job.finish = apply;
    self->job.share = &self->share;
    self->daemon = daemon;
    workers_submit(&daemon->plans.clerks, &self->job);
}
