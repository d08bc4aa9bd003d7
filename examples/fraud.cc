// Prints the payments that look like fraud, with keyed state and timers.
#include "fraud.h"

WEIR_JOB(job) {
  job.ReadCsv<Payment>(job.Argument("payments", WEIR_SOURCE_DIR "/payments.csv"))
      .WithEventTime(&Payment::time)
      .KeyBy(&Payment::account)
      .Process<Payment>(FraudDetector())
      .Name("Fraud")
      .Uid("fraud")
      .Print();
}
