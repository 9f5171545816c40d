// expect: clean
// Accept, connect and an echo over loopback; MSG_WAITALL waits for both halves of the request.
#include "check.h"
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

static int listener;

static void *serve(UNUSED void *argument) {
    int peer = accept(listener, NULL, NULL);
    char request[4];
    CHECK(recv(peer, request, 4, MSG_WAITALL) == 4);
    CHECK(send(peer, request, 4, 0) == 4);
    OK(close(peer));
    return NULL;
}

int main(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    OK(bind(listener, (struct sockaddr *)&address, length));
    OK(getsockname(listener, (struct sockaddr *)&address, &length));
    OK(listen(listener, 1));
    pthread_t server = spawn(serve, NULL);

    char reply[4];
    int client = socket(AF_INET, SOCK_STREAM, 0);
    OK(connect(client, (struct sockaddr *)&address, length));
    CHECK(recv(client, reply, 4, MSG_DONTWAIT) == -1 && errno == EAGAIN);
    CHECK(send(client, "pi", 2, 0) == 2);
    CHECK(send(client, "ng", 2, 0) == 2);
    CHECK(recv(client, reply, 4, MSG_WAITALL) == 4 && memcmp(reply, "ping", 4) == 0);
    CHECK(recv(client, reply, 4, 0) == 0);
    join(server);
}
