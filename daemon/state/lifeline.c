#include "daemon/state/lifeline.h"

#include "daemon/base/allocate.h"
#include "daemon/base/machine.h"
#include "daemon/base/observer.h"
#include "daemon/memory/returns.h"
#include "daemon/state/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>
#include <unistr.h>

static void free_client(uv_handle_t *lifeline)
{
    struct client *client = lifeline->data;
    free(client->answers.ring);
    free(client);
}

static void cut_off(struct client *client, enum mp_code code, const char *reason)
{
    struct mp_error error;
    mp_error_set(&error, code, MP_NO_INDEX, "%s", reason);
    while (client->claims)
        claim_fail(client->claims, &error);
    NOTIFY(client->speaker, cut_off, &error, code == MP_STATE_LOST);
}

static void end_client(uv_poll_t *lifeline, int status, int events)
{
    (void)status, (void)events;
    struct client *client = lifeline->data;
    struct state *state = client->account->state;
    cut_off(client, MP_STATE_LOST, "the client's lifeline has hung up");
    struct hold *hold, *following;
    HASH_ITER (hh, client->holds, hold, following)
        hold_release(hold);
    HASH_DELETE(hh, state->clients, client);
    state->client_count--;
    account_refund(client->account, RESOURCE_CLIENTS, 1);
    NOTIFY(state->observer, client_ended, client);
    return_strays(client->catalog->arena);
    catalog_unref(client->catalog);
    uv_close((uv_handle_t *)lifeline, free_client);
    close(client->lifeline_fd);
}

void client_read_command(struct client *client)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/comm", client->pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t length = read(fd, client->command, sizeof client->command);
    close(fd);
    if (length <= 0)
        return;
    /* It ends in a newline, and the kernel may have cut it inside a character. */
    const uint8_t *text = (uint8_t *)client->command, *invalid = u8_check(text, (size_t)length - 1);
    client->command[invalid ? invalid - text : length - 1] = '\0';
}

static bool watch_lifeline(struct client *client, int fd)
{
    if (uv_poll_init(client->account->state->loop, &client->lifeline, fd) < 0)
        return false;
    /* A pipe counts against its maker's uid with its capacity, 16 pages unless it is shrunk. */
    fcntl(fd, F_SETPIPE_SZ, (int)machine_page_size());
    client->lifeline_fd = fd;
    client->lifeline.data = client;
    uv_poll_start(&client->lifeline, UV_DISCONNECT, end_client);
    return true;
}

/* The client gets the reading end: it cannot fill the pipe, and can see that the daemon's end is
 * gone. */
static bool make_lifeline(struct client *client, int *far_end, struct mp_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return mp_fail(error, MP_UNAVAILABLE, "the daemon cannot make a lifeline: %s",
                       strerror(errno));
    *far_end = ends[0];
    if (watch_lifeline(client, ends[1]))
        return true;
    close(ends[0]);
    close(ends[1]);
    return mp_fail(error, MP_UNAVAILABLE, "the daemon cannot watch a lifeline");
}

static void enlist(struct client *client)
{
    struct state *state = client->account->state;
    catalog_ref(client->catalog);
    HASH_ADD_STR(state->clients, token, client);
    state->client_count++;
    account_take(client->account, RESOURCE_CLIENTS, 1);
}

struct client *client_new(struct account *account, struct catalog *catalog, pid_t pid,
                          const struct client *parent, int *far_end, struct mp_error *error)
{
    if (!account_allows(account, RESOURCE_CLIENTS, 1, error))
        return NULL;
    struct client *client = must_allocate(sizeof *client);
    *client = (struct client){
        .id = ++account->state->last_id, .account = account, .catalog = catalog, .pid = pid};
    if (!make_lifeline(client, far_end, error)) {
        free(client);
        return NULL;
    }
    client_read_command(client);
    unsigned char secret[DIGEST_BYTES];
    randombytes_buf(secret, sizeof secret);
    sodium_bin2hex(client->token, sizeof client->token, secret, sizeof secret);
    if (parent)
        memcpy(client->parent_token, parent->token, sizeof client->parent_token);
    enlist(client);
    NOTIFY(account->state->observer, lifeline_made, client);
    return client;
}

bool client_adopt(struct client *client, int lifeline)
{
    enlist(client);
    client->confirmed = true;
    return lifeline >= 0 && watch_lifeline(client, lifeline);
}

void client_confirm(struct client *client)
{
    struct state_observer *observer = client->account->state->observer;
    client->confirmed = true;
    NOTIFY(observer, client_changed, client);
    for (const struct hold *hold = client->holds; hold; hold = hold->hh.next)
        if (hold->confirmed)
            NOTIFY(observer, hold_made, hold);
}

void client_evict(struct client *client)
{
    if (client->evicted)
        return;
    cut_off(client, MP_DENIED, "the client was evicted");
    client->evicted = true;
    if (client->confirmed)
        NOTIFY(client->account->state->observer, client_changed, client);
    holds_forfeit(client);
}
