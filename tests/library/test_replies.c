/* Replies that mempland cannot be made to give, from a child that plays the daemon. */
#include "tests/support/harness.h"

#include "client/lib/transport/call.h"
#include "proto/reader.h"
#include "proto/writer.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct stand_in {
    int socket;
    struct mp_inbox inbox;
    struct mp_writer reply;
};

/* Returns the request's id. */
static uint64_t await_request(struct stand_in *daemon, const char *method)
{
    struct mp_message message;
    struct mp_error error;
    while (mp_inbox_take(&daemon->inbox, &message, &error) && !message.bytes)
        REQUIRE(mp_inbox_fill(&daemon->inbox, daemon->socket, MP_RECEIVE_PLAIN, &error));
    REQUIRE(message.bytes);
    const msgpack_object *items = message.unpacked.data.via.array.ptr;
    REQUIRE(mp_text_is(items[2].via.str, method));
    uint64_t id = items[1].via.u64;
    mp_message_clear(&message);
    return id;
}

static struct mp_map answer(struct stand_in *daemon, const char *method)
{
    return mp_put_result(&daemon->reply, await_request(daemon, method));
}

/* One byte at a time, so that messages arrive in pieces. */
static void flush(struct stand_in *daemon)
{
    for (size_t i = 0; i < daemon->reply.size; i++)
        REQUIRE(write(daemon->socket, daemon->reply.bytes + i, 1) == 1);
    daemon->reply.size = 0;
}

static void answer_hello(struct stand_in *daemon, uint64_t version)
{
    struct mp_map result = answer(daemon, "hello");
    mp_put_number(mp_key(&result, "version"), version);
    flush(daemon);
}

static pid_t start_stand_in(const struct fixture *fixture, void (*script)(struct stand_in *))
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", fixture->socket);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
            listen(listener, 1) == 0);
    pid_t child = fork_child();
    if (child == 0) {
        struct stand_in daemon = {.socket = accept(listener, NULL, NULL)};
        script(&daemon);
        _exit(0);
    }
    close(listener);
    return child;
}

static void speak_another_version(struct stand_in *daemon)
{
    answer_hello(daemon, 2);
}

static void answer_no_request(struct stand_in *daemon)
{
    mp_put_result(&daemon->reply, await_request(daemon, "hello") + 1);
    flush(daemon);
}

static void claim_a_huge_array(struct stand_in *daemon)
{
    await_request(daemon, "hello");
    mp_put_array(&daemon->reply, UINT32_MAX);
    flush(daemon);
}

static void refuse_with_controls(struct stand_in *daemon)
{
    struct mp_error error = {MP_DENIED, MP_NO_INDEX, "a\033[2J\nb\xc2\x9b"};
    mp_put_notification(&daemon->reply, "news");
    mp_put_error_reply(&daemon->reply, await_request(daemon, "hello"), &error);
    flush(daemon);
}

static void a_strange_greeting_is_an_error(void **state)
{
    static const struct {
        void (*script)(struct stand_in *);
        memplan_code code;
        const char *part;
    } cases[] = {
        {speak_another_version, MEMPLAN_UNAVAILABLE, "protocol 2"},
        {answer_no_request, MEMPLAN_UNAVAILABLE, "answers no request"},
        {claim_a_huge_array, MEMPLAN_UNAVAILABLE, "cannot read the daemon's reply"},
        {refuse_with_controls, MEMPLAN_DENIED, "a?[2J?b??"},
    };
    const struct fixture *fixture = *state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        pid_t daemon = start_stand_in(fixture, cases[i].script);
        memplan_error *error = NULL;
        assert_null(memplan_connect(fixture->socket, &error));
        expect_error(&error, cases[i].code, cases[i].part);
        assert_int_equal(wait_for(daemon), 0);
        unlink(fixture->socket);
    }
}

static void put_plan(struct mp_map *result, uint64_t offset)
{
    mp_put_text(mp_key(result, "plan"), "0123");
    mp_put_number(mp_key(result, "peak"), 4096);
    mp_put_number(mp_key(result, "bound"), 4096);
    mp_put_flag(mp_key(result, "optimal"), true);
    mp_put_text(mp_key(result, "strategy"), "auto");
    mp_put_numbers(mp_key(result, "offsets"), &offset, 1);
}

static int plan_arrived[2];

static void hold_back_the_plan(struct stand_in *daemon)
{
    answer_hello(daemon, 1);
    uint64_t plan_id = await_request(daemon, "plan");
    REQUIRE(write(plan_arrived[1], "", 1) == 1);
    for (uint64_t used = 1; used <= 2; used++) {
        struct mp_map status = answer(daemon, "status");
        mp_put_number(mp_key(&status, "used"), used);
        flush(daemon);
    }
    struct mp_map result = mp_put_result(&daemon->reply, plan_id);
    put_plan(&result, 0);
    flush(daemon);
}

static void *solve_a_page(void *connection)
{
    return solve_one(connection, 4096);
}

static void an_unanswered_plan_blocks_no_other_thread(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(pipe(plan_arrived), 0);
    pid_t daemon = start_stand_in(fixture, hold_back_the_plan);
    fixture->connection = memplan_connect(fixture->socket, NULL);
    pthread_t solver;
    assert_int_equal(pthread_create(&solver, NULL, solve_a_page, fixture->connection), 0);
    char byte;
    assert_int_equal(read(plan_arrived[0], &byte, 1), 1);
    assert_int_equal(status_of(fixture->connection, "used"), 1);
    assert_int_equal(status_of(fixture->connection, "used"), 2);
    void *plan;
    pthread_join(solver, &plan);
    assert_int_equal(memplan_plan_peak(plan), 4096);
    memplan_plan_free(plan);
    assert_int_equal(wait_for(daemon), 0);
    close(plan_arrived[0]);
    close(plan_arrived[1]);
}

static void send_with_descriptor(int socket, struct iovec bytes, int descriptor)
{
    int descriptors[] = {descriptor, descriptor};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptors)] = {0};
    struct msghdr header = {.msg_iov = &bytes,
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof descriptors),
                               .cmsg_level = SOL_SOCKET,
                               .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), descriptors, sizeof descriptors);
    REQUIRE(sendmsg(socket, &header, 0) > 0);
}

static void answer_open(struct stand_in *daemon)
{
    struct mp_map result = answer(daemon, "open");
    mp_put_text(mp_key(&result, "token"), "4567");
    mp_put_number(mp_key(&result, "size"), MIB);
    send_with_descriptor(daemon->socket, (struct iovec){daemon->reply.bytes, daemon->reply.size},
                         memfd_create("arena", 0));
    daemon->reply.size = 0;
}

static void grant_and_take_back(struct stand_in *daemon, uint64_t base, uint64_t size)
{
    struct mp_map result = answer(daemon, "reserve");
    mp_put_number(mp_key(&result, "region"), 1);
    mp_put_number(mp_key(&result, "base"), base);
    mp_put_number(mp_key(&result, "size"), size);
    flush(daemon);
    answer(daemon, "release");
    flush(daemon);
}

static void point_out_of_bounds(struct stand_in *daemon)
{
    answer_hello(daemon, 1);
    for (int offset = 1; offset >= 0; offset--) {
        struct mp_map result = answer(daemon, "plan");
        put_plan(&result, (uint64_t)offset);
        flush(daemon);
    }
    answer_open(daemon);
    grant_and_take_back(daemon, MIB, 4096);
    grant_and_take_back(daemon, 0, 4095);
}

static void no_reply_leads_to_a_pointer_outside_the_mapping(void **state)
{
    struct fixture *fixture = *state;
    pid_t daemon = start_stand_in(fixture, point_out_of_bounds);
    fixture->connection = memplan_connect(fixture->socket, NULL);
    assert_null(solve_one(fixture->connection, 4096));
    memplan_plan *plan = solve_one(fixture->connection, 4096);
    memplan_error *error = NULL;
    assert_null(memplan_reserve(fixture->connection, plan, NULL, NULL, &error));
    expect_error(&error, MEMPLAN_UNAVAILABLE, "outside the arena");
    assert_null(memplan_reserve(fixture->connection, plan, NULL, NULL, &error));
    expect_error(&error, MEMPLAN_UNAVAILABLE, "smaller than its plan");
    memplan_plan_free(plan);
    assert_int_equal(wait_for(daemon), 0);
}

/* The descriptor is known by its file's size. */
static void send_with_file(int socket, char *bytes, off_t file_size)
{
    int file = memfd_create("attached", 0);
    REQUIRE(ftruncate(file, file_size) == 0);
    send_with_descriptor(socket, (struct iovec){bytes, strlen(bytes)}, file);
    close(file);
}

/* -1 if the next message has no descriptor. */
static off_t next_file_size(struct mp_inbox *inbox, int socket)
{
    struct mp_call call = {0};
    struct mp_error error;
    while (mp_inbox_take(inbox, &call.reply, &error) && !call.reply.bytes)
        REQUIRE(mp_inbox_fill(inbox, socket, MP_RECEIVE_ALL, &error));
    mp_inbox_pass_attached(inbox, call.attached);
    off_t size = lseek(mp_fd(&call.attached[0]), 0, SEEK_END);
    mp_call_clear(&call);
    return size;
}

static void descriptors_stay_with_a_message_that_comes_in_pieces(void **state)
{
    (void)state;
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    /* Four arrays of three numbers. The second's end and all that follows could be read at once. */
    REQUIRE(write(ends[1], "\x93\1\1\1", 4) == 4);
    send_with_file(ends[1], "\x93\2", 2);
    REQUIRE(write(ends[1], "\2\2\x93\3\3\3", 6) == 6);
    send_with_file(ends[1], "\x93\4\4\4", 4);
    close(ends[1]);
    struct mp_inbox inbox = {0};
    assert_int_equal(next_file_size(&inbox, ends[0]), -1);
    assert_int_equal(next_file_size(&inbox, ends[0]), 2);
    assert_int_equal(next_file_size(&inbox, ends[0]), -1);
    assert_int_equal(next_file_size(&inbox, ends[0]), 4);
    mp_inbox_clear(&inbox);
    close(ends[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(a_strange_greeting_is_an_error),
        FOLDER_TEST(an_unanswered_plan_blocks_no_other_thread),
        FOLDER_TEST(no_reply_leads_to_a_pointer_outside_the_mapping),
        FOLDER_TEST(descriptors_stay_with_a_message_that_comes_in_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
