#include "api/compare.h"

#include "api/batch.h"
#include "api/describe.h"
#include "api/model.h"
#include "api/requests.h"
#include "kernels/opencl/opencl.h"
#include "verify/verify.h"

/* Only a device that was asked for by name has to open. Otherwise |absence| says why there is none. */
static Status open_device(const Call *call, Backend **device, const char **absence)
{
    DeviceChoice choice = call->options->device;
    if (choice.kind == DEVICE_CPU)
        return STATUS_OK;
    if (choice.kind == DEVICE_OPENCL)
        return opencl_open(call->scratch, call->diag, choice.index, device);
    DeviceList devices = opencl_devices(call->scratch);
    if (devices.failure) {
        *absence = arena_printf(call->results, "OpenCL was set aside, so only the CPU ran: %s", devices.failure);
    } else if (!devices.count) {
        *absence = "no OpenCL device was found, so only the CPU ran";
    } else if (opencl_open(call->scratch, call->diag, 0, device) != STATUS_OK) {
        *device = NULL;
        *absence = arena_printf(call->results, "the OpenCL device was set aside, so only the CPU ran: %s",
                                call->diag->message);
    }
    return STATUS_OK;
}

/* It may still be compiling. Closing it would wait for that, whereas this wait gives up once it is cancelled. */
static void abandon_device(Backend *device)
{
    Diag unheard;
    device->finish(device, &unheard);
}

static void record_finding(Call *call)
{
    const VerifyResult *result = &call->report->verification;
    if (result->verdict == VERDICT_DIFFERENT) {
        call->finding = REFOLD_DIFFERENT;
        diag_set(call->diag, "the models differ: %s", result->difference.detail);
    } else if (result->verdict == VERDICT_UNVERIFIED) {
        call->finding = REFOLD_UNVERIFIED;
        diag_set(call->diag, "nothing could be verified: %s", result->reason);
    } else if (result->verdict == VERDICT_PARTIAL && call->options->fail_on & FAIL_ON_PARTIAL) {
        call->finding = REFOLD_UNVERIFIED;
        diag_set(call->diag, "verification was partial: %s", result->reason);
    }
}

Status compare_models(Call *call, Model *first, Model *second, const PassResult *passes, Samples *samples)
{
    Backend *device = NULL;
    const char *absence = NULL;
    VerifyOptions options = {
        .devices = &device,
        .prepare_device = opencl_prefer_general,
        .devices_are_optional = call->options->device.kind != DEVICE_OPENCL,
        .threads = threads_create(call->scratch, call->options->threads),
        .trust_dim_names = call->options->trust_dim_names,
        .float_type = samples ? DTYPE_UNKNOWN : call->options->float_type,
        .samples = samples,
        .strict = call->options->strict,
        .batch_axes = call->batch.axes,
        .batch_size = call->batch.size,
        .passes = passes,
        .progress = call->progress,
    };
    TRY_AT(call->diag, requests_given_inputs(call, first, &options.given), "%s", first->path);
    TRY(open_device(call, &device, &absence));
    options.device_count = device != NULL;
    if (device)
        opencl_watch(device, call->progress);

    VerifyResult *result = &call->report->verification;
    Status status = verify_models(call->results, call->diag, first, second, &options, result);
    if (status == STATUS_CANCELLED && device)
        abandon_device(device);
    TRY(status);
    if (absence)
        VECTOR_PUSH(call->results, &result->notes, absence);
    record_finding(call);
    return STATUS_OK;
}

static Status verify(Call *call)
{
    if (call->other->context != call->context)
        return FAIL(call->diag, STATUS_BAD_USAGE, "the two models belong to different contexts");
    TRY(options_check_fail_on(call->options, call->diag, FAIL_ON_PARTIAL));
    Model *first, *second;
    TRY(take_with_batch(call, false, &first));
    if (call->other == call->model)
        TRY(location_load(call, call->scratch, &call->other->location, &second));
    else
        TRY(handle_read(call, call->other, &second));
    call->report->kind = REPORT_VERIFY;
    call->report->first = describe_model(call, first);
    call->report->second = describe_model(call, second);
    return compare_models(call, first, second, NULL, NULL);
}

refold_status refold_verify(refold_model *first, refold_model *second, refold_report **report)
{
    return call_run((Call){first->context, first, second}, verify, report);
}
