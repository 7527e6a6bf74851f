// SPDX-License-Identifier: BSD-3-Clause

#include "cm_calls.h"

#include <atomic>
#include <dlfcn.h>
#include <mutex>
#include <rdma/rdma_cma.h>
#include <set>

namespace {

std::atomic<size_t>    num_requests;
std::mutex             accepted_lock;
std::set<rdma_cm_id *> accepted;

} // namespace

#define REAL(call) reinterpret_cast<decltype(&(call))>(dlsym(RTLD_NEXT, #call))

extern "C" int rdma_connect(rdma_cm_id *id, rdma_conn_param *conn_param)
{
    ++num_requests;
    return REAL(rdma_connect)(id, conn_param);
}

extern "C" int rdma_accept(rdma_cm_id *id, rdma_conn_param *conn_param)
{
    {
        std::lock_guard guard(accepted_lock);
        accepted.insert(id);
    }
    return REAL(rdma_accept)(id, conn_param);
}

extern "C" int rdma_destroy_id(rdma_cm_id *id)
{
    {
        std::lock_guard guard(accepted_lock);
        accepted.erase(id);
    }
    return REAL(rdma_destroy_id)(id);
}

size_t requests_made()
{
    return num_requests;
}

size_t connections_accepted()
{
    std::lock_guard guard(accepted_lock);
    return accepted.size();
}
