#pragma once

#include <napi.h>

#include <vector>

#include "source/target.h"

namespace isometer {

// The `Reason` of lib/metrics/reasons.ts.
Napi::Object to_js_reason(Napi::Env env, Reason reason);

// It has a hole wherever nothing is absent.
Napi::Array to_js_absences(Napi::Env env, const std::vector<Reason>& absences);

// The `TargetStatus` of lib/native/source.ts.
Napi::Object to_js_status(Napi::Env env, const TargetStatus& status);

}  // namespace isometer
