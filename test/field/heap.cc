/* SPDX-License-Identifier: BSD-3-Clause */

#include "heap.h"

#include <filesystem>
#include <sys/mount.h>
#include <sys/stat.h>

namespace {

const std::string HEAP_LABEL = "memfd:xrcinline heap";

} // namespace

bool is_in_heap(const void *address)
{
    for (const auto &line : grep("/proc/self/maps", HEAP_LABEL)) {
        if ((uintptr_t(address) >= std::stoul(line, nullptr, 16)) &&
            (uintptr_t(address) <
             std::stoul(line.substr(line.find('-') + 1), nullptr, 16))) {
            return true;
        }
    }
    return false;
}

size_t heap_bytes(const std::string &key, const std::string &without_flag)
{
    return mapping_bytes(HEAP_LABEL, key, without_flag);
}

size_t heap_memory()
{
    size_t          total = 0;
    std::error_code error;
    struct stat     info;

    for (const auto &name : list_folder("/proc/self/fd")) {
        std::string path   = "/proc/self/fd/" + name;
        std::string target = std::filesystem::read_symlink(path, error);

        if ((target.find(HEAP_LABEL) != std::string::npos) &&
            (stat(path.c_str(), &info) == 0)) {
            total += info.st_blocks * 512;
        }
    }
    return total;
}

std::string errors_of(const std::function<void()> &action)
{
    testing::internal::CaptureStderr();
    action();
    return testing::internal::GetCapturedStderr();
}

void mount_over(const std::string &path, const std::string &other)
{
    ASSERT_EQ(mount(other.c_str(), path.c_str(), nullptr, MS_BIND, nullptr), 0);
}
