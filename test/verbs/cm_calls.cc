// SPDX-License-Identifier: BSD-3-Clause

#include "cm_calls.h"

#include <atomic>
#include <dlfcn.h>
#include <mutex>
#include <rdma/rdma_cma.h>
#include <set>
#include <utility>

namespace {

std::atomic<size_t>    num_requests, num_queries;
std::atomic<int>       type_of_service = -1;
ibv_ah_attr            path;
std::mutex             lock;
std::set<rdma_cm_id *> accepted;

std::atomic<bool>                    watches_posts;
decltype(ibv_context_ops::post_send) real_post_send;
std::atomic<unsigned>                last_send_flags;

int watched_post_send(ibv_qp *qp, ibv_send_wr *wr, ibv_send_wr **bad)
{
    last_send_flags = wr->send_flags;
    return real_post_send(qp, wr, bad);
}

} // namespace

#define REAL(call) reinterpret_cast<decltype(&(call))>(dlsym(RTLD_NEXT, #call))

extern "C" int rdma_connect(rdma_cm_id *id, rdma_conn_param *conn_param)
{
    num_requests += conn_param->qp_num != 1;
    return REAL(rdma_connect)(id, conn_param);
}

extern "C" int rdma_set_option(rdma_cm_id *id, int level, int optname,
                               void *optval, size_t optlen)
{
    if ((level == RDMA_OPTION_ID) && (optname == RDMA_OPTION_ID_TOS)) {
        type_of_service = *static_cast<uint8_t *>(optval);
    }
    return REAL(rdma_set_option)(id, level, optname, optval, optlen);
}

extern "C" int ibv_query_qp(ibv_qp *qp, ibv_qp_attr *attr, int attr_mask,
                            ibv_qp_init_attr *init_attr)
{
    ++num_queries;
    return REAL(ibv_query_qp)(qp, attr, attr_mask, init_attr);
}

extern "C" int rdma_accept(rdma_cm_id *id, rdma_conn_param *conn_param)
{
    {
        std::lock_guard guard(lock);
        accepted.insert(id);
    }
    return REAL(rdma_accept)(id, conn_param);
}

extern "C" int rdma_destroy_id(rdma_cm_id *id)
{
    {
        std::lock_guard guard(lock);
        accepted.erase(id);
    }
    return REAL(rdma_destroy_id)(id);
}

// ibv_post_send() is inline, and calls through the context.
extern "C" int ibv_modify_qp(ibv_qp *qp, ibv_qp_attr *attr, int attr_mask)
{
    if (watches_posts && (qp->context->ops.post_send != watched_post_send)) {
        real_post_send =
                std::exchange(qp->context->ops.post_send, watched_post_send);
    }
    if ((attr_mask & IBV_QP_AV) != 0) {
        std::lock_guard guard(lock);
        path = attr->ah_attr;
    }
    return REAL(ibv_modify_qp)(qp, attr, attr_mask);
}

void watch_posts()
{
    watches_posts = true;
}

bool last_request_was_fenced()
{
    return (last_send_flags & IBV_SEND_FENCE) != 0;
}

size_t requests_made()
{
    return num_requests;
}

size_t qp_queries_made()
{
    return num_queries;
}

ibv_ah_attr last_path()
{
    std::lock_guard guard(lock);
    return path;
}

int last_type_of_service()
{
    return type_of_service;
}

size_t connections_accepted()
{
    std::lock_guard guard(lock);
    return accepted.size();
}
