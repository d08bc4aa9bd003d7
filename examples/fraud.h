// A thief tries a card with a tiny payment, and then makes a large one within a minute.
#pragma once

#include <weir/weir.h>

struct Payment {
  int64_t account = 0;
  double amount = 0;
  weir::Timestamp time;
};
WEIR_RECORD(Payment, account, amount, time);

class FraudDetector {
 public:
  using Context = weir::KeyedContext<int64_t, Payment>;

  void Process(const Payment& payment, Context& context) {
    if (suspect_until_.has_value()) {
      // The timer may not have fired yet, since it waits for the watermark.
      if (payment.amount > 500 && payment.time <= suspect_until_.value()) context.Emit(payment);
      context.DeleteTimer(suspect_until_.value());
      suspect_until_.Clear();
    }
    if (payment.amount < 1) {
      suspect_until_.Set(payment.time + std::chrono::minutes(1));
      context.SetTimer(suspect_until_.value());
    }
  }

  void OnTimer(const weir::Timer& /*timer*/, Context& /*context*/) { suspect_until_.Clear(); }

 private:
  weir::ValueState<weir::Timestamp> suspect_until_{"suspect-until"};
};
