/* Descriptions that several reports share. They live with the call's report. */
#ifndef REFOLD_API_DESCRIBE_H
#define REFOLD_API_DESCRIBE_H

#include "api/call.h"

ModelSummary describe_model(const Call *call, const Model *model);

/* Adds them to the report. */
void describe_rules(const Call *call, RuleList rules);

#endif
