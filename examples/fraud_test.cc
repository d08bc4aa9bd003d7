// Tests a process function by itself, and then its whole job.
#include "fraud.h"

#include <weir/testing.h>

#include <iostream>

using namespace std::chrono_literals;

namespace {

void Expect(bool holds, const char* what) {
  if (!holds) throw std::logic_error(std::string("expected ") + what);
}

void TestDetector() {
  weir::Harness harness;
  const auto payments = harness.Input<Payment>();
  const auto& alerts = harness.Collect(payments.KeyBy(&Payment::account).Process<Payment>(FraudDetector()));
  const auto pay = [&](int64_t account, double amount, weir::Duration at) {
    harness.Push(payments, {account, amount, weir::Timestamp(at)}, weir::Timestamp(at));
  };

  pay(1, 0.5, 0s);
  pay(2, 0.5, 30s);
  harness.Restore(harness.Snapshot());
  harness.AdvanceWatermark(weir::Timestamp(60s));
  pay(1, 900, 61s);
  pay(2, 900, 61s);
  Expect(alerts.size() == 1 && alerts[0].account == 2, "an alert for the second account alone");
}

void TestJob() {
  const weir::JobResult result = weir::RunJob("fraud.so");
  Expect(result.exit_code == 0, result.errors.c_str());
  Expect(result.lines.size() == 2 && result.lines[1].find("3,871.15") != std::string::npos, "a header and one alert");
}

}  // namespace

int main() {
  try {
    TestDetector();
    TestJob();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
