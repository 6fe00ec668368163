// Giving up the GIL and taking it back, in a way that survives the interpreter's exit.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <exception>

namespace mercer::bindings {

// Before Python 3.14, a daemon thread that wants the GIL during shutdown is ended by unwinding its
// stack, which aborts the process in a destructor or a parallel loop. This parks it instead.
template <class Call>
void parked_at_shutdown(Call call) {
    struct Guard {
        bool returned = false;
        int exceptions = std::uncaught_exceptions();
        ~Guard() {
            while (!returned && std::uncaught_exceptions() == exceptions) {
                pause();
            }
        }
    } guard;
    call();
    guard.returned = true;
}

class WithoutGil {
  public:
    WithoutGil() = default;
    WithoutGil(const WithoutGil&) = delete;
    WithoutGil& operator=(const WithoutGil&) = delete;
    ~WithoutGil() { take_back(); }

  private:
    // Apart from the destructor, because a frame that cannot throw need not run its guards.
    [[gnu::noinline]] void take_back() {
        parked_at_shutdown([this] { PyEval_RestoreThread(state_); });
    }

    PyThreadState* state_ = PyEval_SaveThread();
};

template <class Call>
void with_gil(Call call) {
    parked_at_shutdown([&] {
        const pybind11::gil_scoped_acquire gil;
        parked_at_shutdown(call);
    });
}

}  // namespace mercer::bindings
