#include "daemon/rpc/peer.h"

#include "daemon/base/allocate.h"

#include <sys/socket.h>

bool peer_identify(struct peer *peer, int socket, const struct unmapped_ids *unmapped)
{
    struct ucred credentials;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials,
                   &(socklen_t){sizeof credentials}) < 0)
        return false;
    /* With no room, this fails and gives the size. */
    socklen_t size = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    *peer = (struct peer){credentials.pid, credentials.uid, must_allocate(size + sizeof(gid_t)), 1};
    peer->gids[0] = credentials.gid;
    if (size > 0 && getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, peer->gids + 1, &size) == 0)
        peer->gid_count += size / sizeof(gid_t);
    size_t known = 0;
    for (size_t k = 0; k < peer->gid_count; k++)
        if (peer->gids[k] != unmapped->gid)
            peer->gids[known++] = peer->gids[k];
    peer->gid_count = known;
    return true;
}
