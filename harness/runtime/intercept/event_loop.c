#include "runtime/intercept/event_loop.h"

#include "runtime/intercept/sockets.h"
#include "runtime/sched/decide.h"

#include <stdio.h>
#include <string.h>

#define MAX_FD 1024             /* A descriptor from this number on is never late. */
#define LISTING_SIZE (96 << 10) /* holds the lines of an epoll's listing for that many descriptors */

/* The thread that has the turn owns all of these. */
static struct arrival {
    bool is_known; /* A wait has found the descriptor readable, and nothing has been read since. */
    uint64_t due;  /* Until then, waits leave it out. */
} arrivals[MAX_FD];
static uint64_t last_due;
/* What an epoll descriptor watches, by descriptor. The kernel's own order depends on addresses. */
static struct epoll_event watched[MAX_FD];
static struct pollfd watched_set[MAX_FD];

void gs_forget_arrival(int fd) {
    if (fd >= 0 && fd < MAX_FD && arrivals[fd].is_known)
        arrivals[fd] = (struct arrival){0};
}

static bool is_on_a_network(int fd) {
    return gs_is_internet(gs_socket_option(fd, SOL_SOCKET, SO_DOMAIN));
}

static bool is_late(int fd) {
    return fd >= 0 && fd < MAX_FD && arrivals[fd].due > gs_clock.now && is_on_a_network(fd);
}

/* Fills `watched` and `watched_set` with the descriptors that are watched for reading, and counts them. */
static nfds_t list_watched(int epoll) {
    static char listing[LISTING_SIZE];
    bool is_listed[MAX_FD] = {0};
    char path[48];
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", epoll);
    gs_read_file(path, listing, sizeof listing);
    for (char *at = listing, *events, *data; (at = strstr(at, "tfd:")) && (events = strstr(at, "events:")) &&
                                             (data = strstr(events, "data:")) && strchr(data, '\n');
         at = data) {
        unsigned long fd = strtoul(at + strlen("tfd:"), NULL, 10);
        if (fd >= MAX_FD)
            continue;
        watched[fd].events = strtoul(events + strlen("events:"), NULL, 16);
        watched[fd].data.u64 = strtoull(data + strlen("data:"), NULL, 16);
        is_listed[fd] = watched[fd].events & EPOLLIN;
    }
    nfds_t count = 0;
    for (int fd = 0; fd < MAX_FD; fd++)
        if (is_listed[fd])
            watched_set[count++] = (struct pollfd){fd, POLLIN, 0};
    return count;
}

/* Takes the late sockets out of the epoll, and returns how many of `watched_set` put_back() must look at. No
 * point comes between the two, so the program never finds its epoll changed. */
static nfds_t take_out(int epoll) {
    nfds_t count = last_due > gs_clock.now ? list_watched(epoll) : 0, taken = 0;
    for (nfds_t i = 0; i < count; i++)
        if (is_late(watched_set[i].fd) &&
            gs_syscall(SYS_epoll_ctl, epoll, EPOLL_CTL_DEL, watched_set[i].fd, NULL) == 0)
            watched_set[taken++] = watched_set[i];
    return taken;
}

static void put_back(int epoll, nfds_t taken) {
    for (nfds_t i = 0; i < taken; i++)
        gs_syscall(SYS_epoll_ctl, epoll, EPOLL_CTL_ADD, watched_set[i].fd, &watched[watched_set[i].fd]);
}

long gs_epoll_on_time(int epoll, struct epoll_event *events, int capacity) {
    nfds_t taken = take_out(epoll);
    long result = gs_syscall(SYS_epoll_pwait, epoll, events, capacity, 0, NULL, 0);
    put_back(epoll, taken);
    return result;
}

long gs_poll_on_time(struct pollfd *set, nfds_t count) {
    long result = gs_syscall(SYS_ppoll, set, count, &(struct timespec){0});
    for (nfds_t i = 0; result > 0 && last_due > gs_clock.now && i < count; i++)
        if (set[i].revents && (set[i].events & POLLIN) && is_late(set[i].fd)) {
            set[i].revents = 0;
            result--;
        }
    return result;
}

static bool has_events(const struct gs_loop *loop) {
    if (!loop->set) {
        nfds_t taken = take_out(loop->epoll);
        bool is_ready = gs_is_ready(loop->epoll, POLLIN);
        put_back(loop->epoll, taken);
        return is_ready;
    }
    bool is_ready = gs_poll_on_time(loop->set, loop->count) != 0;
    for (nfds_t i = 0; loop->as_select && i < loop->count; i++)
        if (gs_selected_events(&loop->set[i]))
            return true;
    return is_ready && !loop->as_select;
}

/* Decides how late each new arrival is. Returns when the first late one is due, or GS_FOREVER. */
static uint64_t note_arrivals(struct gs_thread *self, const struct gs_loop *loop) {
    uint64_t first_due = GS_FOREVER;
    if (!gs.channel->sockets.summary.count || (!loop->set && !gs_is_ready(loop->epoll, POLLIN)))
        return first_due;
    struct pollfd *set = loop->set ? loop->set : watched_set;
    nfds_t count = loop->set ? loop->count : list_watched(loop->epoll);
    gs_syscall(SYS_ppoll, set, count, &(struct timespec){0});
    for (const struct pollfd *entry = set; entry < set + count; entry++) {
        if (!(entry->revents & POLLIN) || entry->fd >= MAX_FD)
            continue;
        struct arrival *arrival = &arrivals[entry->fd];
        if (!arrival->is_known && is_on_a_network(entry->fd))
            *arrival = (struct arrival){true, gs_clock.now + gs_decide_delay(self, GS_EV_ARRIVAL)};
        last_due = arrival->due > last_due ? arrival->due : last_due;
        if (arrival->due < first_due && is_late(entry->fd))
            first_due = arrival->due;
    }
    return first_due;
}

/* The waiter has to decide on a new arrival itself, and that shows as an event until it has. */
static bool is_over(const struct gs_wait *wait) {
    return has_events(wait->data);
}

enum gs_loop_state gs_delay_loop(struct gs_thread *self, const struct gs_loop *loop, uint64_t deadline) {
    if (!gs.running || (loop->epoll < 0 && loop->count < 2) || self->state != GS_RUNNING)
        return GS_LOOP_GOES_ON;
    gs.channel->tally.has_loop = true;
    uint32_t retries = self->retries;
    uint64_t length = gs_decide_delay(self, GS_EV_WAKE), due;
    struct gs_wait stall = {.kind = GS_WAIT_STALL, .deadline = gs_clock.now + length, .interruptible = true};
    enum gs_woke woke = length ? gs_block(self, &stall) : GS_WOKEN;
    while (woke != GS_INTERRUPTED && (due = note_arrivals(self, loop)) != GS_FOREVER &&
           gs_clock.now < deadline && !has_events(loop))
        woke = gs_block(self, &(struct gs_wait){.kind = GS_WAIT_IO,
                                                .deadline = due < deadline ? due : deadline,
                                                .interruptible = true,
                                                .is_over = is_over,
                                                .reach = gs_reaches_family,
                                                .data = loop});
    if (self->retries == retries || has_events(loop) || gs_clock.now >= deadline)
        return GS_LOOP_GOES_ON;
    return woke == GS_INTERRUPTED ? GS_LOOP_INTERRUPTED : GS_LOOP_WAITS_AGAIN;
}
