#include "daemon/state/client.h"

#include "daemon/base/allocate.h"
#include "daemon/rpc/connection.h"
#include "daemon/rpc/request.h"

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

static void end_client(uv_poll_t *lifeline, int status, int events)
{
    (void)status, (void)events;
    struct client *client = lifeline->data;
    if (client->connection) {
        client->connection->client = NULL;
        client->connection->lost_client = true;
        struct mp_error error;
        mp_error_set(&error, MP_STATE_LOST, MP_NO_INDEX, "the client's lifeline has hung up");
        requests_abort_for_client(client->connection, &error);
    }
    struct hold *hold, *following;
    HASH_ITER (hh, client->holds, hold, following)
        hold_release(hold);
    struct daemon *daemon = client->account->daemon;
    ledger_end(&daemon->ledger, client->id);
    ledger_commit(&daemon->ledger);
    supervisor_unstore(&daemon->supervisor, "lifeline", client->id);
    HASH_DELETE(hh, daemon->clients, client);
    account_refund(client->account, RESOURCE_CLIENTS, 1);
    arena_unref(client->arena);
    uv_close((uv_handle_t *)lifeline, free_client);
    close(client->lifeline_fd);
}

static void read_command(struct client *client)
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
    if (uv_poll_init(client->account->daemon->loop, &client->lifeline, fd) < 0)
        return false;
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
    arena_ref(client->arena);
    HASH_ADD_STR(client->account->daemon->clients, token, client);
}

struct client *client_new(const struct connection *connection, struct arena *arena, int *far_end,
                          struct mp_error *error)
{
    struct account *account = connection->account;
    if (!account_charge(account, RESOURCE_CLIENTS, 1, error))
        return NULL;
    struct client *client = must_allocate(sizeof *client);
    *client = (struct client){.id = ++account->daemon->last_id,
                              .account = account,
                              .arena = arena,
                              .pid = connection->peer.pid};
    if (!make_lifeline(client, far_end, error)) {
        account_refund(account, RESOURCE_CLIENTS, 1);
        free(client);
        return NULL;
    }
    read_command(client);
    unsigned char secret[DIGEST_BYTES];
    randombytes_buf(secret, sizeof secret);
    sodium_bin2hex(client->token, sizeof client->token, secret, sizeof secret);
    if (connection->client)
        memcpy(client->parent_token, connection->client->token, sizeof client->parent_token);
    enlist(client);
    supervisor_store(&account->daemon->supervisor, client->lifeline_fd, "lifeline", client->id);
    return client;
}

bool client_adopt(struct client *client, int lifeline)
{
    account_take(client->account, RESOURCE_CLIENTS, 1);
    enlist(client);
    client->is_recorded = true;
    return lifeline >= 0 && watch_lifeline(client, lifeline);
}

void client_record(struct client *client)
{
    client->is_recorded = true;
    ledger_client(client);
    for (const struct hold *hold = client->holds; hold; hold = hold->hh.next)
        if (hold->confirmed)
            ledger_hold(hold);
}

struct client *client_find(const struct account *account, const char *token, size_t length)
{
    struct client *client;
    HASH_FIND(hh, account->daemon->clients, token, length, client);
    return client && client->account == account && !client_is_tether(client) ? client : NULL;
}

bool client_has_lifeline(const struct client *client)
{
    return client->lifeline.data != NULL;
}

bool client_is_shadow(const struct client *client)
{
    return client_is_tether(client) &&
           client_find(client->account, client->parent_token, strlen(client->parent_token));
}

void client_evict(struct client *client)
{
    if (client->evicted)
        return;
    struct mp_error error;
    mp_error_set(&error, MP_DENIED, MP_NO_INDEX, "the client was evicted");
    if (client->connection)
        requests_abort_for_client(client->connection, &error);
    client->evicted = true;
    ledger_client(client);
    for (struct hold *hold = client->holds; hold; hold = hold->hh.next) {
        hold->region->live_holds--;
        region_end_if_unwanted(hold->region);
    }
}
