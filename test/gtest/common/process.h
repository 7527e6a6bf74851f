/* SPDX-License-Identifier: BSD-3-Clause */

// Child processes for tests, and ways to wait that always end.

#ifndef TEST_PROCESS_H_
#define TEST_PROCESS_H_

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <sys/types.h>
#include <vector>

// One end of a connection between a test and its child. Calls throw on failure.
class Channel {
public:
    explicit Channel(int socket) : fd(socket)
    {
    }

    void        send(const std::string &message = "go") const;
    std::string receive() const;
    bool        has_message() const;

    template <typename T> void put(const T &value) const
    {
        send(std::string(reinterpret_cast<const char *>(&value),
                         sizeof(value)));
    }

    template <typename T> T get() const
    {
        T value{};

        receive().copy(reinterpret_cast<char *>(&value), sizeof(value));
        return value;
    }

protected:
    int fd;
};

// Runs a function in a new process, which is killed when this object goes.
// Create children before any thread or socket that they must not inherit.
class Child : public Channel {
public:
    explicit Child(const std::function<void(Channel &)> &body);
    Child(const Child &) = delete;
    ~Child();

    void stop() const;
    void wait_until_stopped() const;
    bool is_stopped() const;
    void resume() const;
    void kill();

    // Whether the function returned with no test failure
    bool succeeded();
    bool died_of(int signal);

private:
    void send_signal(int signal) const;
    int  wait();

    pid_t pid;
};

// Calls the condition, yielding in between. False if time runs out.
bool eventually(const std::function<bool()> &condition, double seconds = 60);

// Calls the action over and over for this long.
void keep_doing(const std::function<void()> &action, double seconds);

std::vector<std::string> list_folder(const std::string &path);

// The lines of a file that contain the text
std::vector<std::string> grep(const std::string &path, const std::string &text);

#endif
