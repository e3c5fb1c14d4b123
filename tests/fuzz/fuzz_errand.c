/* Both ends of an errand, in one process. Each sends all before the other reads, so neither ever waits. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "fleet/errands.h"
#include "gpufl/remote.h"
#include "standins.h"
#include "tape/gpufl_session.h"
#include "targets.h"

/* Any socket holds this much. */
enum { MAX_BYTES = 16 << 10 };

static struct wt_cursor reply;
static int own_input;

/* The errand's end is its standard input. */
static void become_errand(int input) {
    own_input = dup(STDIN_FILENO);
    FUZZ_CHECK(own_input >= 0 && dup2(input, STDIN_FILENO) == STDIN_FILENO);
}

static void end_errand(void) { FUZZ_CHECK(dup2(own_input, STDIN_FILENO) == STDIN_FILENO && close(own_input) == 0); }

static void send_as_it_is(int input) {
    become_errand(input);
    FUZZ_CHECK(send(input, reply.at, reply.left, MSG_DONTWAIT) == (ssize_t)reply.left && shutdown(input, SHUT_WR) == 0);
}

/* The reply's first byte chooses the error, or none. */
static unsigned chosen_code(void) { return reply.left ? *reply.at % (WT_ERROR_UNAVAILABLE + 1) : 0; }

static void send_framed(int input) {
    const char *text = fuzz_string(reply);
    const unsigned code = chosen_code();
    become_errand(input);
    wt_errand_reply(code == WT_ERROR_NO_MEMORY ? wt_error_no_memory()
                    : code                     ? wt_error_new(code, "%s", text)
                                               : NULL,
                    &(struct wt_bytes){(uint8_t *)text, strlen(text), 0, false});
}

/* The request arrives as it was sent, and the last text of a name gives its value. */
static void check_request(struct wt_cursor sent) {
    struct wt_bytes request = {0};
    FUZZ_CHECK(wt_errand_receive(&request) && request.count == sent.left + 1);
    FUZZ_CHECK(memcmp(request.items, sent.at, request.count) == 0);
    const char *expected = "";
    for (const char *text = (const char *)sent.at; text < (const char *)sent.at + sent.left; text += strlen(text) + 1)
        if (strncmp(text, "url=", 4) == 0) expected = text + 4;
    FUZZ_CHECK(strcmp(wt_errand_value(&request, "url"), expected) == 0);
    free(request.items);
}

static struct wt_error *ask(void (*errand)(int input), struct wt_cursor sent, char **answer) {
    struct wt_bytes request = {0};
    wt_bytes_append(&request, sent.at, sent.left);
    standins.errand = errand;
    struct wt_error *error = wt_errand_run(NULL, "task", &request, WT_SECOND, answer);
    FUZZ_CHECK(!error != !*answer && (!error || error->code));
    check_request(sent);
    end_errand();
    return error;
}

static void read_upload_result(void) {
    struct wt_gpufl_uploaded result = {.size = sizeof result};
    standins.errand = send_as_it_is;
    wt_gpufl_remote_from_program();
    struct wt_error *error =
        wt_gpufl_upload_logs(&(struct wt_gpufl_upload){sizeof(struct wt_gpufl_upload), .log_path = "logs"}, &result);
    end_errand();
    FUZZ_CHECK(error || (result.warnings && result.spool_ids));
    FUZZ_CHECK(!error || error->code != WT_ERROR_NO_MEMORY || *reply.at == WT_ERROR_NO_MEMORY);
    wt_error_free(error);
    free(result.warnings);
    free(result.spool_ids);
}

static struct wt_cursor take_message(struct wt_cursor *input) {
    struct wt_cursor part = fuzz_part(input);
    part.left = wt_min(part.left, MAX_BYTES);
    return fuzz_with_nuls(part);
}

/* The parts are a request and a reply. '|' is a NUL. */
void fuzz_errand(struct wt_cursor input) {
    const struct wt_cursor request = take_message(&input);
    char *answer;
    reply = take_message(&input);
    standins.now_ns = WT_SECOND;
    wt_error_free(ask(send_as_it_is, request, &answer));
    free(answer);
    read_upload_result();

    struct wt_error *error = ask(send_framed, request, &answer);
    FUZZ_CHECK((error ? error->code : 0) == chosen_code());
    FUZZ_CHECK(chosen_code() == WT_ERROR_NO_MEMORY || strcmp(error ? error->message : answer, fuzz_string(reply)) == 0);
    wt_error_free(error);
    free(answer);
}

/* The errand that follows a session, once that has ended. The parts are two files of its outbox, and then replies. */
void fuzz_outbox(struct wt_cursor input) {
    struct wt_bytes request = {0}, answer = {0};
    int ends[2];
    fuzz_write_part("outbox/one/device.1.log", fuzz_part(&input));
    fuzz_write_part("outbox/one/scope.log", fuzz_part(&input));
    fuzz_write("outbox/one/" WT_GPUFL_LOCK, "", 0);
    standins.replies = input;
    standins.now_ns = WT_SECOND;
    wt_errand_add(&request, "backend_url", "http://collector");
    wt_errand_add(&request, "api_key", "secret");
    wt_errand_add(&request, "outbox", "outbox");
    wt_errand_add(&request, "session_id", "one");
    FUZZ_CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    become_errand(ends[1]);
    fuzz_must(wt_errand_gpufl_follow(&request, &answer));
    end_errand();
    FUZZ_CHECK(access("outbox/one", F_OK) != 0);
    /* The job prints it. */
    char problem[1024];
    if (wt_read_file("outbox/one" WT_GPUFL_PROBLEM_SUFFIX, problem, sizeof problem) > 0) {
        fputs(problem, fuzz_out());
        fuzz_expect_page();
    }
    close(ends[0]);
    close(ends[1]);
    free(request.items);
    free(answer.items);
}
