/* SPDX-License-Identifier: BSD-3-Clause */

// Runs the tests, and prints the results in TAP for automake's test driver.

#include <gtest/gtest.h>

#include <cstdio>
#include <sstream>
#include <unistd.h>

namespace {

// A test that hangs is ended by SIGALRM, and the driver reports the exit.
constexpr unsigned TEST_TIME_LIMIT_SEC = 180;

class TapPrinter : public testing::EmptyTestEventListener {
    void OnTestStart(const testing::TestInfo &test) override
    {
        printf("# %s.%s\n", test.test_suite_name(), test.name());
        fflush(stdout);
        skip_reason.clear();
        alarm(TEST_TIME_LIMIT_SEC);
    }

    void OnTestPartResult(const testing::TestPartResult &part) override
    {
        std::istringstream text(part.message());

        if (part.skipped()) {
            std::getline(text, skip_reason);
        } else if (part.failed()) {
            printf("# %s:%d\n", part.file_name() ? part.file_name() : "",
                   part.line_number());
            for (std::string line; std::getline(text, line);) {
                printf("#   %s\n", line.c_str());
            }
            fflush(stdout);
        }
    }

    void OnTestEnd(const testing::TestInfo &test) override
    {
        printf("%sok %d - %s.%s%s%s\n", test.result()->Failed() ? "not " : "",
               ++count, test.test_suite_name(), test.name(),
               test.result()->Skipped() ? " # SKIP " : "", skip_reason.c_str());
        fflush(stdout);
    }

    void OnTestProgramEnd(const testing::UnitTest &) override
    {
        printf("1..%d\n", count);
    }

    int         count = 0;
    std::string skip_reason;
};

} // namespace

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);

    auto &listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new TapPrinter);
    return RUN_ALL_TESTS();
}
