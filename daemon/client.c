#include "daemon/client.h"

#include "daemon/connection.h"
#include "daemon/log.h"
#include "daemon/request.h"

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
    HASH_DELETE(hh, client->account->daemon->clients, client);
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

/* The client gets the reading end, so that it cannot fill the pipe. */
static bool make_lifeline(struct client *client, int *far_end, struct mp_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return mp_fail(error, MP_UNAVAILABLE, "the daemon cannot make a lifeline: %s",
                       strerror(errno));
    int status = uv_poll_init(client->account->daemon->loop, &client->lifeline, ends[1]);
    if (status < 0) {
        close(ends[0]);
        close(ends[1]);
        return mp_fail(error, MP_UNAVAILABLE, "the daemon cannot watch a lifeline: %s",
                       uv_strerror(status));
    }
    *far_end = ends[0];
    client->lifeline_fd = ends[1];
    client->lifeline.data = client;
    uv_poll_start(&client->lifeline, UV_DISCONNECT, end_client);
    return true;
}

struct client *client_new(struct account *account, pid_t pid, int *far_end, struct mp_error *error)
{
    if (!account_charge(account, RESOURCE_CLIENTS, 1, error))
        return NULL;
    struct client *client = must_allocate(sizeof *client);
    client->account = account;
    client->pid = pid;
    client->arena = arena_open(account->daemon, account->uid, error);
    if (!client->arena || !make_lifeline(client, far_end, error)) {
        if (client->arena)
            arena_unref(client->arena);
        account_refund(account, RESOURCE_CLIENTS, 1);
        free(client);
        return NULL;
    }
    read_command(client);
    unsigned char secret[DIGEST_BYTES];
    randombytes_buf(secret, sizeof secret);
    sodium_bin2hex(client->token, sizeof client->token, secret, sizeof secret);
    HASH_ADD_STR(account->daemon->clients, token, client);
    return client;
}

struct client *client_find(const struct account *account, const char *token, size_t length)
{
    struct client *client;
    HASH_FIND(hh, account->daemon->clients, token, length, client);
    return client && client->account == account && !client->parent_token[0] ? client : NULL;
}

struct client *client_new_tether(const struct client *parent, int *far_end, struct mp_error *error)
{
    struct client *tether = client_new(parent->account, parent->pid, far_end, error);
    if (tether)
        memcpy(tether->parent_token, parent->token, sizeof parent->token);
    return tether;
}

bool client_is_shadow(const struct client *client)
{
    return client->parent_token[0] &&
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
    for (struct hold *hold = client->holds; hold; hold = hold->hh.next) {
        hold->region->live_holds--;
        region_end_if_unwanted(hold->region);
    }
}
