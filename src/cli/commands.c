#include "cli/commands.h"

#include <stddef.h>

const char program_summary[] = "fold the reshape chains of ONNX and Paddle models, and verify the result";

const char model_details[] =
    "A model is a .onnx file, a Paddle program file, a Paddle path prefix, or a folder with one Paddle model.\n";

const char exit_details[] =
    "The exit status is 0 on success; 1 when the models differ or check finds an error; 2 for bad usage, an\n"
    "unreadable model or a failed write; 3 when nothing could be verified. Unless it is 0, no file is changed.\n";

const Command commands[COMMAND_COUNT] = {
    [COMMAND_OPTIMIZE] = {"optimize",
                          "IN OUT",
                          2,
                          "Fold a model, verify the result, and save it",
                          "The result is in the format of IN. It is read back, run beside IN at several sizes, and\n"
                          "moved to OUT only if the two agree. OUT may be IN.\n",
                          {"optimize model.onnx folded.onnx", "optimize model.onnx folded.onnx --report report.html",
                           "optimize model.onnx folded.onnx --dim batch=1 --explain"}},
    [COMMAND_VERIFY] = {"verify",
                        "A B",
                        2,
                        "Tell whether two models compute the same",
                        "Either may come from any tool. Valid inputs are found unaided. Options that change a\n"
                        "model's interface apply to A, so that it can be compared with a B that was made with them.\n",
                        {"verify model.onnx folded.onnx",
                         "verify model.onnx folded.onnx --test-shape image:1,3,48,320 --device cpu"}},
    [COMMAND_CHECK] = {"check",
                       "MODEL",
                       1,
                       "Tell whether every reshape can succeed, and at which sizes",
                       "Nothing is executed. A view that can never succeed is an error; one that needs certain\n"
                       "sizes is a warning or a note.\n",
                       {"check model.onnx", "check model.onnx --input-shape image:1,3,?,?"}},
    [COMMAND_INSPECT] = {"inspect",
                         "MODEL",
                         1,
                         "Show a model's inputs, outputs and operators",
                         "The shapes of outputs and nodes are inferred from the inputs, not read from the file.\n",
                         {"inspect model.onnx", "inspect model.onnx --graph"}},
    [COMMAND_RUN] = {"run",
                     "MODEL",
                     1,
                     "Execute a model",
                     "Without --input, the inputs are seeded random data of sizes that the model accepts.\n",
                     {"run model.onnx --input image=image.npy --output-dir results",
                      "run model.onnx --test-shape image:8,3,64,64 --repeat 20 --profile",
                      "run model.onnx --device opencl"}},
    [COMMAND_DEVICES] = {"devices", "", 0, "List the OpenCL devices", "GPUs come first.\n", {"devices"}},
    [COMMAND_RULES] = {"rules", "", 0, "List the rewrite rules", "They are tried in this order.\n", {"rules"}},
};

enum {
    OPTIMIZE = 1 << COMMAND_OPTIMIZE,
    INSPECT = 1 << COMMAND_INSPECT,
    RUN = 1 << COMMAND_RUN,
    EXECUTING = OPTIMIZE | 1 << COMMAND_VERIFY | RUN,
    REASONING = OPTIMIZE | 1 << COMMAND_VERIFY | 1 << COMMAND_CHECK | INSPECT,
    EVERY = (1 << COMMAND_COUNT) - 1,
};

const Option options[] = {
    {"rules", "LIST", OPTIMIZE, "Use only these rules; 'none' just loads and saves"},
    {"skip-rules", "LIST", OPTIMIZE, "Use all rules but these"},
    {"exact", NULL, OPTIMIZE, "Use no rule that changes rounding"},
    {"growth-budget", "SIZE", OPTIMIZE, "Let folded constants add this much, as 20M (default: 1% or 4K)"},
    {"keep-node", "NAME", OPTIMIZE, "Leave this node alone (repeatable)"},
    {"explain", NULL, OPTIMIZE, "Say why each remaining view or Shape stayed"},
    {"report", "FILE.html", OPTIMIZE, "Also write a page that shows what was folded"},
    {"no-verify", NULL, OPTIMIZE, "Save without executing"},
    {"graph", NULL, INSPECT, "Print every node with its symbolic shapes"},
    {"input-shape", "NAME:DIMS", REASONING, "Declare an input anew, as x:1,3,height,? (repeatable)"},
    {"dim", "NAME=SIZE", REASONING, "Fix every input dim of that name (repeatable)"},
    {"keep-output", "NAME", REASONING, "Keep this output and drop the others (repeatable)"},
    {"freeze-initializers", NULL, REASONING, "Treat inputs that have a default as constants"},
    {"strict", NULL, REASONING, "Do not assume that a dim fits in 31 bits"},
    {"trust-dim-names", NULL, REASONING, "Take input dims that share a name as equal"},
    {"input", "NAME=FILE.npy", EXECUTING, "Execute with this data (repeatable)"},
    {"test-shape", "NAME:DIMS", EXECUTING, "Execute with seeded data of this shape (repeatable)"},
    {"device", "DEVICE", EXECUTING, "cpu, opencl, opencl:N or all (default: all; for run, cpu)"},
    {"threads", "N", EXECUTING, "Use this many CPU threads (default: one for each core)"},
    {"output-dir", "DIR", RUN, "Write each output there as a .npy file"},
    {"repeat", "N", RUN, "Time N more runs after the first"},
    {"profile", NULL, RUN, "Show the time spent in each type of operator"},
    {"json", NULL, EVERY, "Print one JSON object instead of text"},
    {"help", NULL, EVERY, "Show the help for this command"},
};
