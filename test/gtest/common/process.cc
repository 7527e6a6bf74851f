/* SPDX-License-Identifier: BSD-3-Clause */

#include "process.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void Channel::send(const std::string &message) const
{
    if (::send(fd, message.data(), message.size(), MSG_NOSIGNAL) < 0) {
        throw std::runtime_error("the other process has gone");
    }
}

std::string Channel::receive() const
{
    constexpr int TIMEOUT_MSEC = 120000;
    pollfd        event        = { fd, POLLIN, 0 };
    char          buffer[4096];
    ssize_t       length = 0;

    if (poll(&event, 1, TIMEOUT_MSEC) == 1) {
        length = recv(fd, buffer, sizeof(buffer), 0);
    }
    if (length <= 0) {
        throw std::runtime_error("no message from the other process");
    }
    return { buffer, size_t(length) };
}

bool Channel::has_message() const
{
    pollfd event = { fd, POLLIN, 0 };

    return poll(&event, 1, 0) == 1;
}

Child::Child(const std::function<void(Channel &)> &body) : Channel(-1)
{
    int pair[2];

    fflush(stdout);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0) {
        throw std::runtime_error("socketpair failed");
    }

    pid = fork();
    if (pid < 0) {
        throw std::runtime_error("fork failed");
    }

    close(pair[pid == 0 ? 0 : 1]);
    fd = pair[pid == 0 ? 1 : 0];
    if (pid != 0) {
        return;
    }

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
        body(*this);
    } catch (const std::exception &error) {
        ADD_FAILURE() << "in a child: " << error.what();
    }
    fflush(stdout);
    _exit(testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
}

Child::~Child()
{
    kill();
    close(fd);
}

// A reaped child's pid is -1, which kill() takes for every process.
void Child::send_signal(int signal) const
{
    if (pid < 0) {
        throw std::logic_error("the child has already ended");
    }
    ::kill(pid, signal);
}

void Child::stop() const
{
    send_signal(SIGSTOP);
    wait_until_stopped();
}

void Child::wait_until_stopped() const
{
    int status = 0;

    waitpid(pid, &status, WUNTRACED);
    EXPECT_TRUE(WIFSTOPPED(status)) << "the child has ended instead";
}

bool Child::is_stopped() const
{
    siginfo_t info = {};

    return (waitid(P_PID, pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0) &&
           (info.si_pid == pid);
}

void Child::resume() const
{
    send_signal(SIGCONT);
}

void Child::kill()
{
    if (pid > 0) {
        ::kill(pid, SIGKILL);
        wait();
    }
}

int Child::wait()
{
    int status = -1;

    if (pid > 0) {
        waitpid(pid, &status, 0);
        pid = -1;
    }
    return status;
}

bool Child::succeeded()
{
    return wait() == 0;
}

bool Child::died_of(int signal)
{
    int status = wait();

    return WIFSIGNALED(status) && (WTERMSIG(status) == signal);
}

bool eventually(const std::function<bool()> &condition, double seconds)
{
    using Clock   = std::chrono::steady_clock;
    auto deadline = Clock::now() + std::chrono::duration<double>(seconds);

    while (!condition()) {
        if (Clock::now() > deadline) {
            return false;
        }
        sched_yield();
    }
    return true;
}

void keep_doing(const std::function<void()> &action, double seconds)
{
    eventually(
            [&] {
                action();
                return false;
            },
            seconds);
}

std::vector<std::string> list_folder(const std::string &path)
{
    std::vector<std::string> names;

    for (const auto &entry : std::filesystem::directory_iterator(path)) {
        names.push_back(entry.path().filename());
    }
    std::sort(names.begin(), names.end());
    return names;
}

std::vector<std::string> grep(const std::string &path, const std::string &text)
{
    std::ifstream            file(path);
    std::vector<std::string> lines;

    for (std::string line; std::getline(file, line);) {
        if (line.find(text) != std::string::npos) {
            lines.push_back(line);
        }
    }
    return lines;
}
